//! Turns what was found into observations, and hands each to the probe once.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use record::Frame;
use record::memory::{Home, Spot, StackSpot};
use record::races::{Access, Actor, Blindness, Doubt, Event, Observation, Race, Unit};
use rewriter::{Atomicity, Context};
use rustc_hash::{FxHashMap, FxHashSet};
use stacks::ModuleTable;
use stacks::heap::blocks;

use crate::history::{Origin, Who};
use crate::modules::{Role, role};
use crate::thread::{self, Thread, Turn};
use crate::{code, paths, slots};

pub const MOST_PAIRS: usize = 500;
const MOST_UNCOVERED: usize = 100;
/// A variable on a running thread's stack has no name until that thread happens to wait.
const TRIES_AT_NAMING: u32 = 16;
const DEEPEST_FRAME: usize = 256;

/// Two accesses that nothing orders.
#[derive(Clone, Copy)]
pub struct Clash {
    pub old: Who,
    pub new: Who,
    pub address: usize,
    pub is_array: bool,
}

/// Two places in the code.
pub type Pair = [Origin; 2];

impl Clash {
    pub fn pair(&self) -> Pair {
        let place =
            |origin: Origin| Origin { path: if origin.instruction().is_some() { 0 } else { origin.path }, ..origin };
        let (old, new) = (place(self.old.origin()), place(self.new.origin()));
        [old.min(new), old.max(new)]
    }

    /// Whether these could be the two ends of an atomic variable.
    fn may_be_atomic(&self) -> bool {
        let sites = [self.old, self.new].map(|who| who.origin().instruction());
        !self.is_array && sites.iter().all(|site| site.is_some_and(|site| site.may_be_atomic || site.is_atomic))
    }

    fn is_speculative(&self) -> bool {
        [self.old, self.new].iter().any(|who| who.origin().instruction().is_some_and(|site| site.is_speculative))
    }

    /// Between two chunks of one thread, in a block that a library has allocated unseen. It may be the thread's own.
    fn may_be_private(&self, home: &Home) -> bool {
        let is_chunk = |who: Who| matches!(who.unit(), Unit::Chunk | Unit::Section) && who.slot() == self.new.slot();
        is_chunk(self.old) && is_chunk(self.new) && *home == Home::Unknown && owner_of_stack(self.address).is_none()
    }

    fn lacks_source(&self) -> bool {
        let address = |origin: Origin| {
            origin.instruction().map(|site| site.address).or(paths::calls(origin.path).first().copied())
        };
        let mut addresses = [self.old, self.new].into_iter().filter_map(|who| address(who.origin()));
        addresses.any(|address| code::source(address).atomicity == Atomicity::Unknown)
    }
}

#[derive(Default)]
struct Told {
    /// How often each was looked at, and how well it has been told: 1, and 1 more for a home, and 2 for no doubt.
    pairs: FxHashMap<Pair, (u32, u32)>,
    uncovered: FxHashSet<(Option<usize>, Blindness)>,
    /// Code without source has used what may be an atomic flag. What that would order is in doubt too.
    has_met_flag: bool,
}

fn told() -> MutexGuard<'static, Told> {
    static TOLD: LazyLock<Mutex<Told>> = LazyLock::new(Mutex::default);
    TOLD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn owner_of_stack(address: usize) -> Option<Arc<Thread>> {
    thread::all().into_iter().find(|thread| thread.stack.contains(&address))
}

/// An observation in the making.
#[derive(Default)]
pub struct Draft {
    modules: ModuleTable,
}

impl Draft {
    /// Without the frames of runtimes.
    fn frames(&mut self, calls: impl Iterator<Item = usize>) -> Vec<Frame> {
        let mut frame = |address| {
            let frame = self.modules.frame(address)?;
            (![Role::Runtime, Role::Own].contains(&role(self.modules.image(address)?))).then_some(frame)
        };
        calls.filter_map(&mut frame).collect()
    }

    pub fn path(&mut self, path: u32) -> Vec<Frame> {
        self.frames(paths::calls(path).into_iter())
    }

    fn access(&mut self, who: Who) -> Access {
        let (origin, instruction) = (who.origin(), who.origin().instruction());
        Access {
            kind: origin.kind(),
            bytes: instruction.map_or(0, |site| site.width.into()),
            actor: Actor { thread: slots::owner(who.slot(), who.tick()), unit: who.unit() },
            path: self.frames(instruction.map(|site| site.address).into_iter().chain(paths::calls(origin.path))),
        }
    }

    fn in_frame(&mut self, at: &Context, address: usize) -> Option<Home> {
        let live = paths::frames(at, address, DEEPEST_FRAME).pop().filter(|live| live.extent.contains(&address))?;
        let Frame::Native { module, address: call } = self.modules.frame(live.call)? else { return None };
        Some(Home::Variable(Spot::Stack(StackSpot::of(address, module, call, live.extent, live.frame_pointer))))
    }

    /// `at`: where some thread is, whose stack it may be.
    pub fn home(&mut self, address: usize, at: Option<Context>) -> Home {
        if let Some(owner) = owner_of_stack(address) {
            let mut starts = at.filter(|at| owner.stack.contains(&at.sp)).into_iter().chain(owner.anchor());
            return starts.find_map(|at| self.in_frame(&at, address)).unwrap_or(Home::Unknown);
        }
        if let Some(Frame::Native { module, address }) = self.modules.frame(address) {
            return Home::Variable(Spot::Static { module, address });
        }
        blocks::containing(address).map_or(Home::Unknown, |block| Home::Block {
            size: block.size() as u64,
            offset: (address - block.start) as u64,
            allocated: self.frames(block.path().returns().map(|call| stacks::rewritten::original(call - 1))),
        })
    }

    pub fn publish(self, event: Event) {
        let observation = Observation { modules: self.modules.modules().to_vec(), event };
        if let (Some(probe), Ok(bytes)) = (crate::PROBE.get(), rmp_serde::to_vec(&observation)) {
            // SAFETY: the bytes last for the call.
            unsafe { (probe.publish)(bytes.as_ptr(), bytes.len()) };
        }
    }
}

pub fn uncovered(address: Option<usize>, why: Blindness) {
    let is_news = {
        let known = &mut told().uncovered;
        (known.len() < MOST_UNCOVERED || address.is_none()) && known.insert((address, why.clone()))
    };
    if is_news {
        let mut draft = Draft::default();
        let place = address.and_then(|address| draft.modules.frame(address));
        draft.publish(Event::Uncovered { place, why });
    }
}

/// Returns the pairs of which no more needs to be heard.
#[cold]
pub fn clashes(turn: &mut Turn, clashes: Vec<Clash>) -> Vec<Pair> {
    told().has_met_flag |= clashes.iter().any(Clash::may_be_atomic);
    let is_done = |clash: &&Clash| !turn.defers(clash) && race(turn, clash, None);
    clashes.iter().filter(is_done).map(Clash::pair).collect()
}

/// Returns whether no more needs to be heard of its pair.
pub fn race(turn: &Turn, clash: &Clash, doubt: Option<Doubt>) -> bool {
    const WELL_TOLD: u32 = 4;
    // That holds for the pair at all times, unlike other doubts.
    let is_speculative = clash.is_speculative();
    let (pair, has_met_flag) = (clash.pair(), told().has_met_flag);
    let (tries, so_far) = told().pairs.get(&pair).copied().unwrap_or_default();
    if so_far == WELL_TOLD
        || tries >= TRIES_AT_NAMING && (so_far > 2 || doubt.is_some() || has_met_flag || is_speculative)
    {
        return doubt.is_none();
    }
    if tries == 0 && told().pairs.len() >= MOST_PAIRS {
        uncovered(None, Blindness::Limit(format!("more than {MOST_PAIRS} pairs of instructions race")));
        return true;
    }
    let doubt = doubt.or((has_met_flag && clash.lacks_source()).then_some(Doubt::MayBeAtomic));
    let doubt = doubt.or(is_speculative.then_some(Doubt::Speculative));
    let mut draft = Draft::default();
    let home = draft.home(clash.address, turn.at);
    if clash.may_be_private(&home) {
        return false;
    }
    let worth = 1 + u32::from(home != Home::Unknown) + 2 * u32::from(doubt.is_none());
    told().pairs.insert(pair, (tries + 1, worth.max(so_far)));
    if worth > so_far {
        let accesses = [draft.access(clash.old), draft.access(clash.new)];
        draft.publish(Event::Race(Box::new(Race { accesses, home, doubt })));
    }
    worth == WELL_TOLD
}
