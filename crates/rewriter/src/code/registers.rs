//! General registers by their numbers in machine code, and sets of them.

use iced_x86::Register;

pub type Reg = u8;
/// A bit for each register, and above them one for each status flag.
pub type RegSet = u32;

pub const RAX: Reg = 0;
pub const RCX: Reg = 1;
pub const RDX: Reg = 2;
pub const RSP: Reg = 4;
pub const RBP: Reg = 5;
pub const RSI: Reg = 6;
pub const RDI: Reg = 7;

pub const GENERAL: RegSet = 0xffff;
pub const FLAGS: RegSet = 0x3f << 16;
pub const CALLER_SAVED: RegSet = 0x0fc7;
/// Unwinders find the frame through them, so they are never borrowed.
pub const FRAME: RegSet = bit(RSP) | bit(RBP);

pub const fn bit(register: Reg) -> RegSet {
    1 << register
}

pub fn members(set: RegSet) -> impl Iterator<Item = Reg> {
    let rests = std::iter::successors(Some(set & GENERAL), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as Reg)
}

/// Of a general register of any size.
pub fn number(register: Register) -> Option<Reg> {
    register.is_gpr().then(|| register.full_register().number() as Reg)
}

/// The status flags among iced's `RflagsBits`, which are its lowest six.
pub fn flags(bits: u32) -> RegSet {
    (bits << 16) & FLAGS
}

/// Which vector registers some code uses, besides those before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vectors {
    #[default]
    Xmm,
    Ymm,
    /// The opmasks, or vectors from the 16th on.
    Evex,
    Zmm,
}

impl Vectors {
    pub fn of(register: Register) -> Self {
        match register {
            _ if register < Register::XMM16 => Self::Xmm,
            _ if register.is_zmm() => Self::Zmm,
            _ if register.is_ymm() && register < Register::YMM16 => Self::Ymm,
            _ if register <= Register::K7 => Self::Evex,
            _ => Self::Xmm,
        }
    }
}
