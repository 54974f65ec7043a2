//! Finds the heap block, the stack frame or the module in which an address lies.

use std::ops::Range;

use mpi_api::modules::Owner;
use record::Frame;
use record::memory::{Home, Spot, StackSpot};
use stacks::LiveFrame;

use super::heap::{self, Block};
use super::{Buffer, Caller};
use crate::recorder::Recorder;

const DEEPEST_FRAME: usize = 64;
/// Frames of MPI's bindings that may lie between the wrapper and the program.
const BINDING_FRAMES: usize = 6;
/// Of a frame, and of a module's data, this much is searched for pointers.
const LONGEST_SEARCH: usize = 256 << 10;
const MOST_HOLDERS: usize = 8;

#[derive(Clone, Copy, Default)]
pub enum Place {
    /// Mapped memory, a device's, another thread's stack, or a block of an allocator that is not observed.
    #[default]
    Unknown,
    Block(Block),
    Static {
        module: u32,
        bias: usize,
        start: usize,
        end: usize,
    },
    Frame(StackFrame),
}

#[derive(Clone, Copy)]
pub struct StackFrame {
    /// The call from which it was found.
    caller: Caller,
    module: u32,
    call: u64,
    sp: usize,
    cfa: usize,
    fp: Option<usize>,
    /// The slot of its return address, and that address.
    pub anchor: Option<(usize, usize)>,
}

/// The frames of the calling thread, up to the one around `address`.
fn frames(wrapper: usize, address: usize, most: usize) -> Vec<LiveFrame> {
    // SAFETY: it is the frame of the wrapper that the thread is in.
    unsafe { stacks::live_frames(std::ptr::with_exposed_provenance(wrapper), address, most) }
}

/// Whether the frame around what was once the slot of a return address has its own elsewhere.
#[cold]
pub fn is_inside_another_frame(wrapper: usize, slot: usize) -> bool {
    let live = frames(wrapper, slot, DEEPEST_FRAME).pop().filter(|live| live.extent.contains(&slot));
    live.and_then(|live| live.return_address).is_some_and(|own| own.slot.addr() != slot)
}

impl StackFrame {
    fn new(recorder: &mut Recorder, caller: Caller, live: &LiveFrame) -> Option<Self> {
        let (module, call) = recorder.in_program(live.call)?;
        let anchor = live.return_address.map(|check| (check.slot.addr(), check.value));
        Some(Self { caller, module, call, sp: live.extent.start, cfa: live.extent.end, fp: live.frame_pointer, anchor })
    }

    fn spot(&self, address: usize) -> Spot {
        Spot::Stack(StackSpot::of(address, self.module, self.call, self.sp..self.cfa, self.fp))
    }
}

impl Place {
    pub fn of(recorder: &mut Recorder, caller: Caller, address: usize) -> Self {
        if let Some(block) = heap::starting_at(address).filter(|block| block.contains(address)) {
            return Self::Block(block);
        }
        let (stack, wrapper) = (stacks::own_stack(), caller.wrapper);
        if stack.contains(&wrapper) && (wrapper..stack.end).contains(&address) {
            let live = frames(wrapper, address, DEEPEST_FRAME).pop().filter(|live| live.extent.contains(&address));
            return live.and_then(|live| StackFrame::new(recorder, caller, &live)).map_or(Self::Unknown, Self::Frame);
        }
        let in_module = |recorder: &mut Recorder| {
            let (module, _) = recorder.in_program(address)?;
            let image = recorder.modules().image(address)?;
            Some(Self::Static { module, bias: image.bias, start: image.range.start, end: image.range.end })
        };
        in_module(recorder).or_else(|| heap::containing(address).map(Self::Block)).unwrap_or_default()
    }

    /// Whether the memory is what it was when it was found, given the same call.
    #[inline(always)]
    pub fn lasts(&self) -> bool {
        self.block().is_none_or(Block::is_live)
    }

    /// False if it is known to be large enough, or nothing ever will be known.
    #[inline(always)]
    pub fn may_be_short(&self, buffer: &Buffer) -> bool {
        match self {
            Self::Unknown => false,
            Self::Block(block) => buffer.extent.exceeds((block.start + block.size() - buffer.first) as u64),
            Self::Static { .. } | Self::Frame(_) => true,
        }
    }

    pub fn still_has(&self, caller: Caller, address: usize) -> bool {
        match self {
            Self::Unknown => false,
            Self::Block(block) => block.contains(address) && block.is_live(),
            Self::Static { start, end, .. } => (*start..*end).contains(&address),
            Self::Frame(frame) => frame.caller == caller && (frame.sp..frame.cfa).contains(&address),
        }
    }

    #[inline(always)]
    pub fn block(&self) -> Option<&Block> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }

    pub fn home(&self, recorder: &mut Recorder, address: usize) -> Home {
        match self {
            Self::Block(block) if heap::vouches_for(block) => Home::Block {
                size: block.size() as u64,
                offset: (address - block.start) as u64,
                allocated: path(recorder, block.path().returns()),
            },
            Self::Unknown | Self::Block(_) => Home::Unknown,
            Self::Static { module, bias, .. } => {
                Home::Variable(Spot::Static { module: *module, address: address.wrapping_sub(*bias) as u64 })
            }
            Self::Frame(frame) => Home::Variable(frame.spot(address)),
        }
    }
}

pub fn path(recorder: &mut Recorder, returns: impl Iterator<Item = usize>) -> Vec<Frame> {
    returns.map_while(|address| recorder.modules().frame(address - 1)).collect()
}

/// The words that hold one of these addresses, in the frame and in the data of the code that calls MPI.
pub fn holders(recorder: &mut Recorder, caller: Caller, addresses: [usize; 2]) -> Vec<Spot> {
    let callers = frames(caller.wrapper, usize::MAX, BINDING_FRAMES + 1);
    let own = callers.iter().find(|live| recorder.owner_of(live.call) != Some(Owner::Binding));
    let Some(frame) = own.and_then(|live| StackFrame::new(recorder, caller, live)) else { return Vec::new() };
    let Some(image) = own.and_then(|live| recorder.modules().image(live.call)) else { return Vec::new() };
    let on_stack = words_holding(frame.sp..frame.cfa, addresses).map(|address| frame.spot(address));
    let in_data = image.data.iter().flat_map(|data| words_holding(data.clone(), addresses));
    let in_data = in_data.map(|address| Spot::Static { module: frame.module, address: (address - image.bias) as u64 });
    on_stack.chain(in_data).collect()
}

fn words_holding(range: Range<usize>, addresses: [usize; 2]) -> impl Iterator<Item = usize> {
    let start = range.start.next_multiple_of(size_of::<usize>());
    let mut bytes = vec![0; range.end.saturating_sub(start).min(LONGEST_SEARCH)];
    let is_read = stacks::copy_memory(start, &mut bytes);
    let wanted = addresses.map(usize::to_ne_bytes);
    let words = bytes.as_chunks().0.iter().zip((start..).step_by(size_of::<usize>()));
    let found = words.filter(|(word, _)| is_read && wanted.contains(word)).map(|(_, address)| address);
    found.take(MOST_HOLDERS).collect::<Vec<_>>().into_iter()
}
