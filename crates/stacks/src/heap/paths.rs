//! Where blocks are allocated. Unwinding would cost many times an allocation, so this follows
//! frame pointers: unoptimised code has them, and optimised code has inlined its containers.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub const PATH_BITS: u32 = 14;
/// Reaches the program's line through an unoptimised `std::vector`.
const FRAMES: usize = 9;
/// Paths of one frame have a half of the table to themselves, so that deep ones cannot crowd them out.
const HALF: usize = 1 << (PATH_BITS - 1);
const LONGEST_SEARCH: usize = 4;
/// The kernel maps nothing else this close below the top of the first thread's stack.
const STACK_REACH: usize = 8 << 20;

static HASHES: [AtomicUsize; 2 * HALF] = [const { AtomicUsize::new(0) }; 2 * HALF];
static RETURNS: [[AtomicUsize; FRAMES]; 2 * HALF] = [const { [const { AtomicUsize::new(0) }; FRAMES] }; 2 * HALF];
static STACK_TOP: AtomicUsize = AtomicUsize::new(0);

/// 0 is a path for which there was no room.
#[derive(Clone, Copy)]
pub struct PathId(pub u16);

/// Only the first thread's stack is known to be readable throughout, so only there are callers followed.
pub fn find_stack() {
    // SAFETY: the call takes no pointer. The kernel has put the random bytes above all frames.
    STACK_TOP.store(unsafe { libc::getauxval(libc::AT_RANDOM) } as usize, Relaxed);
}

#[inline(always)]
fn mix(hash: usize, address: usize) -> usize {
    (hash.rotate_left(17) ^ address).wrapping_mul(0x9e37_79b9_7f4a_7c15_u64 as usize) | 1
}

/// The saved frame pointer, if it looks like one.
///
/// # Safety
/// `frame` is readable, and lies on the first thread's stack.
#[inline(always)]
unsafe fn outer(frame: *const usize, top: usize) -> Option<*const usize> {
    // SAFETY: by the contract.
    let next = unsafe { frame.read_volatile() };
    let is_record =
        next > frame.addr() && next < top - size_of::<[usize; 2]>() && next.is_multiple_of(size_of::<[usize; 2]>());
    is_record.then(|| std::ptr::with_exposed_provenance(next))
}

impl PathId {
    /// # Safety
    /// `frame` is the calling function's frame record.
    #[inline(always)]
    pub unsafe fn of(frame: *const usize) -> Self {
        let top = STACK_TOP.load(Relaxed);
        // SAFETY: the record is live, and all from there to the top of its stack is readable.
        unsafe {
            let caller = frame.add(1).read();
            if top.wrapping_sub(frame.addr()) < STACK_REACH
                && let Some(next) = outer(frame, top)
                && let Some(deep) = Self::follow(caller, next, top)
            {
                return deep;
            }
            intern(0, mix(0, caller), &[caller]).unwrap_or(Self(0))
        }
    }

    /// # Safety
    /// As for [`outer`].
    #[inline(never)]
    unsafe fn follow(caller: usize, mut frame: *const usize, top: usize) -> Option<Self> {
        let (mut returns, mut count, mut hash) = ([caller; FRAMES], 1, mix(0, caller));
        // SAFETY: `outer` gives only records that lie below the top.
        unsafe {
            while let Some(next) = outer(frame, top).filter(|_| count < FRAMES) {
                returns[count] = frame.add(1).read_volatile();
                (hash, count, frame) = (mix(hash, returns[count]), count + 1, next);
            }
        }
        if count == 1 { None } else { intern(HALF, hash, &returns[..count]) }
    }

    /// Return addresses, innermost first. Those behind a function without a frame record were stray words.
    pub fn returns(self) -> impl Iterator<Item = usize> {
        let mut is_linked = true;
        let all = RETURNS[usize::from(self.0)].iter().map(|address| address.load(Relaxed));
        all.take_while(move |&address| {
            address != 0 && std::mem::replace(&mut is_linked, crate::has_frame_record(address))
        })
    }
}

#[inline(always)]
fn intern(half: usize, hash: usize, returns: &[usize]) -> Option<PathId> {
    let first = hash >> (usize::BITS - HALF.ilog2());
    let mut indices = (first..first + LONGEST_SEARCH).map(|index| half + (index % HALF).max(1));
    let is_ours = |&index: &usize| match HASHES[index].load(Relaxed) {
        0 => claim(index, hash, returns),
        found => found == hash,
    };
    indices.find(is_ours).map(|index| PathId(index as u16))
}

#[cold]
fn claim(index: usize, hash: usize, returns: &[usize]) -> bool {
    let claimed = HASHES[index].compare_exchange(0, hash, Relaxed, Relaxed).is_ok();
    if claimed {
        RETURNS[index].iter().zip(returns).for_each(|(room, &address)| room.store(address, Relaxed));
    }
    claimed
}
