//! The addresses of the routines in `routines.s`, and what they need to know.

use super::{address_map, callbacks};
use crate::code::registers::Reg;
use crate::lane::{self, slot};
use crate::translator;

/// The distance between the variants of a routine for one register and the next.
const VARIANT_BYTES: usize = 256;

std::arch::global_asm!(
    include_str!("routines.s"),
    base = const slot::BASE,
    log_end = const slot::LOG_END,
    log_limit = const slot::LOG_LIMIT,
    path = const slot::PATH,
    target = const slot::TARGET,
    new_stride = const slot::NEW_STRIDE,
    runs = const slot::RUNS,
    stack_bytes = const lane::STACK_BYTES,
    variant_bytes = const VARIANT_BYTES,
    hash_factor = const address_map::HASH_FACTOR,
    hash_shift = const address_map::HASH_SHIFT,
    known_paths = sym lane::KNOWN_PATHS,
    destinations = sym translator::DESTINATIONS,
    attend = sym callbacks::attend,
    find = sym callbacks::find,
    find_return = sym callbacks::find_return,
    link = sym callbacks::link,
    synchronise = sym callbacks::synchronise,
);

unsafe extern "C" {
    fn mpiscope_miss();
    fn mpiscope_open();
    fn mpiscope_look_up_call();
    fn mpiscope_look_up_jump();
    fn mpiscope_find_return();
    fn mpiscope_link();
    fn mpiscope_synchronise();
}

#[derive(Clone, Copy)]
pub enum Routine {
    /// An access at the address in the register does not continue its site's run.
    Miss(Reg),
    /// Nor does a loop that begins there.
    Open(Reg),
    LookUpCall,
    /// It keeps the flags.
    LookUpJump,
    /// Sets the lane's target to a `ret` in the module of a return address's original, or to 0.
    FindReturn,
    /// A lazy stub has been reached.
    Link,
    Synchronise,
}

impl Routine {
    pub fn address(self) -> usize {
        let (first, variant): (unsafe extern "C" fn(), Reg) = match self {
            Self::Miss(register) => (mpiscope_miss, register),
            Self::Open(register) => (mpiscope_open, register),
            Self::LookUpCall => (mpiscope_look_up_call, 0),
            Self::LookUpJump => (mpiscope_look_up_jump, 0),
            Self::FindReturn => (mpiscope_find_return, 0),
            Self::Link => (mpiscope_link, 0),
            Self::Synchronise => (mpiscope_synchronise, 0),
        };
        first as usize + usize::from(variant) * VARIANT_BYTES
    }
}
