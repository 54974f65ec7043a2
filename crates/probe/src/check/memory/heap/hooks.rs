//! What stands in for the allocator's functions. Each calls the definition that the program would
//! have reached, with the same arguments. A block is entered after it exists, and removed before it ceases to.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use record::memory::Release;
use stacks::frame_pointer;
use stacks::heap::blocks::{self, Block};
use stacks::heap::paths::PathId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Allocates,
    /// C++'s `operator new`.
    News,
    /// It ends a block, or lets the program use more of it than it asked for.
    Ends,
    /// C++'s `operator delete`.
    Deletes,
}

pub struct Hook {
    pub name: &'static CStr,
    pub role: Role,
    pub stand_in: Function,
    /// The definition, or 0 if calls are not to be redirected.
    pub real: &'static AtomicUsize,
}

/// All take at most four words. Passing more than one takes is harmless, as they go in registers.
type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize) -> usize;

macro_rules! hooks {
    ($($($name:literal)|+ => $role:ident, $body:expr;)*) => {
        [$($({
            static REAL: AtomicUsize = AtomicUsize::new(0);
            unsafe extern "C-unwind" fn stand_in(a: usize, b: usize, c: usize, d: usize) -> usize {
                // SAFETY: no call is redirected before the definition is known, and it gets the caller's arguments.
                let forward = || unsafe { std::mem::transmute::<usize, Function>(REAL.load(Relaxed))(a, b, c, d) };
                // Using the stack makes the compiler set the frame up first, and not only on the paths that need it.
                std::hint::black_box(a);
                $body(Caller { frame: frame_pointer(), arguments: [a, b, c] }, forward)
            }
            Hook { name: $name, role: Role::$role, stand_in, real: &REAL }
        }),+),*]
    };
}

pub static HOOKS: &[Hook] = &hooks! {
    c"malloc" | c"valloc" => Allocates, sized_by_first;
    c"aligned_alloc" | c"memalign" => Allocates, sized_by_second;
    c"calloc" => Allocates, calloc;
    c"posix_memalign" => Allocates, posix_memalign;
    c"_Znwm" | c"_Znam" | c"_Znwj" | c"_Znaj" => News, sized_by_first;
    c"realloc" => Ends, realloc;
    c"reallocarray" => Ends, reallocarray;
    c"free" | c"cfree" | c"free_sized" | c"free_aligned_sized" | c"__libc_free" => Ends, free;
    c"dallocx" | c"sdallocx" | c"tc_free" | c"mi_free" | c"scalable_free" => Ends, free;
    c"malloc_usable_size" | c"__libc_realloc" | c"rallocx" | c"xallocx" | c"sallocx" | c"tc_realloc" => Ends, forget;
    c"_ZdlPv" | c"_ZdaPv" | c"_ZdlPvm" | c"_ZdaPvm" | c"_ZdlPvj" | c"_ZdaPvj" => Deletes, free;
};

#[derive(Clone, Copy)]
struct Caller {
    /// The stand-in's.
    frame: *const usize,
    arguments: [usize; 3],
}

impl Caller {
    #[inline(always)]
    fn path(self) -> PathId {
        // SAFETY: it is the frame of the stand-in that is running.
        unsafe { PathId::of(self.frame) }
    }

    #[inline(always)]
    fn enter(self, start: usize, size: usize) -> usize {
        blocks::insert(start, size, self.path());
        start
    }

    #[inline(always)]
    fn end(self, release: Release) -> Option<Block> {
        let block = blocks::starting_at(self.arguments[0])?;
        if block.is_held() {
            super::super::released_while_held(block, release, self.frame);
        }
        block.remove();
        Some(block)
    }

    #[inline(always)]
    fn resize(self, size: usize, forward: impl FnOnce() -> usize) -> usize {
        let old = self.end(Release::Reallocated);
        let start = forward();
        if let Some(old) = old.filter(|_| start == 0 && size != 0) {
            old.restore();
        }
        self.enter(start, size)
    }
}

#[inline(always)]
fn sized_by_first(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    caller.enter(forward(), caller.arguments[0])
}

#[inline(always)]
fn sized_by_second(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    caller.enter(forward(), caller.arguments[1])
}

#[inline(always)]
fn calloc(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    caller.enter(forward(), caller.arguments[0].saturating_mul(caller.arguments[1]))
}

#[inline(always)]
fn posix_memalign(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    let ([result, _, size], code) = (caller.arguments, forward());
    if code as i32 == 0 {
        // SAFETY: the allocator has just written the address there.
        caller.enter(unsafe { std::ptr::with_exposed_provenance::<usize>(result).read() }, size);
    }
    code
}

#[inline(always)]
fn realloc(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    caller.resize(caller.arguments[1], forward)
}

#[inline(always)]
fn reallocarray(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    caller.resize(caller.arguments[1].saturating_mul(caller.arguments[2]), forward)
}

#[inline(always)]
fn free(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    caller.end(Release::Freed);
    forward()
}

#[inline(always)]
fn forget(caller: Caller, forward: impl FnOnce() -> usize) -> usize {
    blocks::starting_at(caller.arguments[0]).inspect(Block::remove);
    forward()
}
