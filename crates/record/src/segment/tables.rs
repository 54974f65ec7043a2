//! The fixed-size tables of a segment. They hold plain integers only, so any bit pattern is a value.
//! Their sizes are the limits in `docs/limits.md`.

use crate::Checkpoint;
use crate::sketch::{CELLS, Cell};

pub const THREADS: usize = 128;
pub const OPERATIONS: usize = 16 << 10;
pub const SCOPES: usize = 2 << 10;
pub const CHANNELS: usize = 8 << 10;
pub const HISTORY: usize = 64;
pub const COLLECTIVE_HISTORY: usize = 4 << 10;
pub const CHECKPOINTS: usize = 32;
pub const POLLS: usize = 32;
/// The requests of one wait that are kept, for the first thread and for each of the others.
const FIRST_AWAITED: usize = OPERATIONS;
const OTHER_AWAITED: usize = 128;

/// Slot 0 of `scopes` and of `channels` stays empty and stands for "none".
pub const NO_SLOT: u16 = 0;
/// Takes the writes of all threads for which there is no slot. It is never read.
pub const SPARE_THREAD: usize = THREADS - 1;
/// Marks the probe's own handles, which stand for all the operations of a window's epoch or lock.
pub const EPOCH_HANDLE: u64 = 1 << 63;

#[repr(C)]
pub struct Tables {
    pub counters: Counters,
    pub threads: [ThreadSlot; THREADS],
    /// A ring, written at `counters.logged`.
    pub history: [CallSlot; HISTORY],
    /// What nonblocking probes and window tests have looked for in vain.
    pub polls: [OperationSlot; POLLS],
    /// A ring, written at `counters.collectives`.
    pub collectives: [CollectiveSlot; COLLECTIVE_HISTORY],
    /// The handles of waits and tests in progress; 0 for one that is null or known to be complete.
    pub awaited: [u64; FIRST_AWAITED + (THREADS - 2) * OTHER_AWAITED],
    pub operations: [OperationSlot; OPERATIONS],
    pub channels: [ChannelSlot; CHANNELS],
    pub scopes: [ScopeSlot; SCOPES],
    pub sketch: [Cell; CELLS],
}

/// The part of [`Tables::awaited`] that belongs to a thread slot.
#[inline]
pub fn awaited_range(thread: usize) -> std::ops::Range<usize> {
    match thread {
        0 => 0..FIRST_AWAITED,
        SPARE_THREAD.. => 0..0,
        _ => FIRST_AWAITED + (thread - 1) * OTHER_AWAITED..FIRST_AWAITED + thread * OTHER_AWAITED,
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Counters {
    pub calls: u64,
    pub logged: u64,
    pub progress: u64,
    pub failed_polls: u64,
    pub failed_polls_at_progress: u64,
    pub collectives: u64,
    /// How much of each table has ever been used.
    pub threads: u32,
    pub operations: u32,
    pub channels: u32,
    pub scopes: u32,
    pub sketch_used: u8,
    pub phase: u8,
    pub abort_site: u16,
    pub abort_code: i32,
    /// 0 unless `MPI_Abort` was called.
    pub abort_at: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ThreadSlot {
    /// 0 if the slot is free.
    pub tid: u32,
    pub site: u16,
    pub wait: u8,
    /// How many of `own` are in use.
    pub own_count: u8,
    /// The handles that the call waits for; they may be more than are kept.
    pub awaited_count: u32,
    /// A call from a callback of MPI's takes a slot of its own, one deeper.
    pub depth: u16,
    /// The thread has its slot only because a trace shows calls such as `MPI_Wtime`.
    pub only_asks: u16,
    /// A blocking call's operations.
    pub own: [OperationSlot; 2],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct OperationSlot {
    pub handle: u64,
    /// Orders the operations of a process by their start.
    pub serial: u64,
    pub ordinal: u64,
    pub bytes: u64,
    /// `counters.failed_polls` when it was last tested in vain.
    pub last_poll: u64,
    pub peer: i32,
    pub tag: i32,
    pub round: u32,
    pub site: u16,
    pub poll_site: u16,
    pub scope: u16,
    pub channel: u16,
    pub kind: u8,
    pub needs: u8,
    pub flags: u16,
}

impl OperationSlot {
    pub const USED: u16 = 1;
    pub const PERSISTENT: u16 = 2;
    /// A persistent request that is not started.
    pub const IDLE: u16 = 4;
    pub const CANCELLED: u16 = 8;
    /// The next older operation with this handle is the other half of the request.
    pub const PAIRED: u16 = 16;
    /// Only its status will tell what became of it.
    pub const NEEDS_STATUS: u16 = 32;

    #[inline]
    pub fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ChannelSlot {
    pub count: u64,
    pub bytes: u64,
    pub peer: i32,
    pub tag: i32,
    pub highest_tag: i32,
    pub scope: u16,
    pub site: u16,
    pub flow: u8,
    pub sketched: u8,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CallSlot {
    pub scope: u64,
    pub bytes: u64,
    pub peer: i32,
    pub tag: i32,
    pub site: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CollectiveSlot {
    pub scope: u64,
    pub ordinal: u64,
    pub bytes: u64,
    pub root: i32,
    pub site: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ScopeSlot {
    /// 0 if the slot is free.
    pub id: u64,
    pub collectives: u64,
    /// Checkpoints lie `1 << stride_log` collectives apart.
    pub stride_log: u32,
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
    pub running: Checkpoint,
    pub created_at: u16,
    pub kind: u8,
    pub second_group: u8,
    pub freed: u8,
    pub uncertain: u8,
    pub source_count: u8,
    pub sources: [u32; 8],
    pub bridge: BridgeSlot,
    pub name: [[u8; 32]; 2],
    pub checkpoints: [Checkpoint; CHECKPOINTS],
}

impl ScopeSlot {
    /// Keeps the end of a long name, which for a file is the telling part.
    pub fn set_name(&mut self, name: &[u8]) {
        let room = self.name.as_flattened_mut();
        let kept = &name[name.len().saturating_sub(room.len())..];
        room.fill(0);
        room[..kept.len()].copy_from_slice(kept);
    }

    /// See [`crate::Scope::lineage`].
    pub fn lineage(&self) -> u64 {
        self.id ^ self.bridge.id
    }

    /// The size of the group in which peers are numbered.
    #[inline]
    pub fn peers(&self) -> u32 {
        if self.remote_size > 0 { self.remote_size } else { self.size }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct BridgeSlot {
    /// 0 if the scope lies within one world.
    pub id: u64,
    pub port: u64,
    pub entered: u64,
    pub returned: u64,
    pub local_size: u32,
    pub remote_size: u32,
    pub kind: u8,
}
