//! The allocator. Memory that is used again has no history.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use stacks::Image;
use stacks::heap::blocks;
use stacks::heap::paths::PathId;

use super::call::{invoke, read};
use super::{Call, Hook};
use crate::examine::Freed;
use crate::history::HISTORY;
use crate::modules::{Role, role};
use crate::{code, locks, thread};

pub static HOOKS: &[Hook] = hooks! {
    "malloc" | "valloc" => Program, |call| allocated(&call, call.forward(), call.arguments[0]);
    "aligned_alloc" | "memalign" => Program, |call| allocated(&call, call.forward(), call.arguments[1]);
    "calloc" => Program, |call| allocated(&call, call.forward(), call.arguments[0].saturating_mul(call.arguments[1]));
    "posix_memalign" => Program, posix_memalign;
    "free" => Everybody, free;
    "realloc" => Everybody, |call| resize(&call, call.arguments[1]);
    "reallocarray" => Hosts, |call| resize(&call, call.arguments[1].saturating_mul(call.arguments[2]));
    "mmap" => Copies, |call| call.after(|turn, start| turn.work.strand.note_allocation(span(start, call.arguments[1])));
    "munmap" => Hosts, |call| {
        end_now(&call, span(call.arguments[0], call.arguments[1]));
        call.forward()
    };
    "mremap" => Hosts, |call| {
        let [start, old, new, flags, ..] = call.arguments;
        let kept = if flags as i32 & libc::MREMAP_MAYMOVE == 0 { new.min(old) } else { 0 };
        end_now(&call, span(start.saturating_add(kept), old - kept));
        call.after(|turn, start| turn.work.strand.note_allocation(span(start, new)))
    };
};

/// An allocator's own `new` and `delete`, which pass `malloc` and `free` by.
pub static CPP_HOOKS: &[Hook] = hooks! {
    "_Znwm" | "_Znam" | "_ZnwmSt11align_val_t" | "_ZnamSt11align_val_t" => Program,
        |call| allocated(&call, call.forward(), call.arguments[0]);
    "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" | "_ZdlPvSt11align_val_t" | "_ZdaPvSt11align_val_t"
        | "_ZdlPvmSt11align_val_t" | "_ZdaPvmSt11align_val_t" => Everybody, |call| {
        end_now(&call, block_at(call.arguments[0]));
        call.forward()
    };
};

static USABLE_SIZE: AtomicUsize = AtomicUsize::new(0);

/// The first `malloc` must come with a way to tell a block's size.
pub fn is_allocator(image: &Image) -> bool {
    // SAFETY: the image is being started.
    let found = unsafe { image.function(c"malloc_usable_size") };
    found.inspect(|&address| _ = USABLE_SIZE.compare_exchange(0, address, Relaxed, Relaxed)).is_some()
}

pub fn is_cpp_allocator(image: &Image) -> bool {
    role(image) == Role::Runtime && is_allocator(image)
}

fn span(start: usize, length: usize) -> Range<usize> {
    start..start.saturating_add(length)
}

#[inline(always)]
fn block_at(start: usize) -> Range<usize> {
    // SAFETY: the program is about to give the block back, so it is one.
    let ask = || unsafe { invoke(USABLE_SIZE.load(Relaxed), [start, 0]) };
    span(start, if start == 0 { 0 } else { ask() })
}

#[inline(always)]
fn allocated(call: &Call, start: usize, size: usize) -> usize {
    // SAFETY: it is the frame of the stand-in that is running.
    blocks::insert(start, size, unsafe { PathId::of(call.frame) });
    if start != 0 && call.is_from_copy() {
        thread::with(None, |turn| turn.work.strand.note_allocation(span(start, size)));
    }
    start
}

fn posix_memalign(call: Call) -> usize {
    let code = call.forward();
    if code as i32 == 0 {
        // SAFETY: the allocator has just written the address there.
        allocated(&call, unsafe { read(call.arguments[0]) }, call.arguments[2]);
    }
    code
}

/// Its history has been dealt with.
#[inline]
pub fn end_block(start: usize, give_back: Option<unsafe extern "C" fn(usize)>) {
    blocks::starting_at(start).inspect(|block| block.remove());
    // SAFETY: the program has freed the block with this very function.
    give_back.inspect(|give_back| unsafe { give_back(start) });
}

#[inline(always)]
fn end(call: &Call, block: Range<usize>, give_back: Option<unsafe extern "C" fn(usize)>) {
    let hand_in = |turn: &mut thread::Turn| {
        locks::forget(block.clone());
        if crate::mpi::holds_memory() && call.is_from_copy() {
            turn.compare_free_with_mpi(block.clone());
        }
        if turn.is_alone() {
            return end_block(block.start, give_back);
        }
        let (path, is_urgent) = (call.is_from_copy().then(|| turn.path()), !turn.runs_copies());
        turn.free(Freed { block: block.clone(), path, give_back }, is_urgent);
    };
    if !code::has_started() || call.with(hand_in).is_none() {
        // In its own turn a thread frees only what libc has allocated for the detector.
        if code::has_started() && crate::is_on() && thread::current().is_none() {
            HISTORY.forget_range(block.clone());
        }
        end_block(block.start, give_back);
    }
}

fn end_now(call: &Call, block: Range<usize>) {
    if !block.is_empty() {
        end(call, block, None);
    }
}

#[inline(always)]
fn free(call: Call) -> usize {
    if call.arguments[0] != 0 {
        // SAFETY: that is its type.
        let real = unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(call.real.load(Relaxed)) };
        end(&call, block_at(call.arguments[0]), Some(real));
    }
    0
}

fn resize(call: &Call, size: usize) -> usize {
    end_now(call, block_at(call.arguments[0]));
    allocated(call, call.forward(), size)
}
