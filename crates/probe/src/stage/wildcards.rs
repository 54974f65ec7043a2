//! Receives and probes. A wildcard is narrowed only in its source: the messages of one sender keep their order.

use std::sync::MutexGuard;
use std::time::Duration;

use record::choices::{Choice, Kind};
use record::{Place, ThreadLevel};

use super::rerun::Cue;
use super::{Turn, completions, pace, perturbs, reserve, set};
use crate::entry::Entry;
use crate::hooks::{Status, StatusRoom, Statuses};
use crate::library::{Group, Mpi, ask, element};
use crate::lifecycle;

/// How long a wildcard waits for a sender that `check` has named.
const FOR_RIVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Sought {
    pub source: i32,
    pub tag: i32,
    pub comm: usize,
}

/// What a call does before it has a message.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Blocks,
    /// It must not wait for one: its own message may be what brings one about.
    Sends,
    Returns,
}

#[inline(always)]
fn is_any(source: i32) -> bool {
    lifecycle::probe().is_some_and(|probe| source == probe.mpi.abi.any_source)
}

impl Sought {
    fn of(self, source: u32) -> Self {
        Self { source: source as i32, ..self }
    }

    /// The sender of a message that is there.
    pub fn peek(self, mpi: &Mpi) -> Option<u32> {
        let (mut found, mut room) = (0i32, [0u64; mpi_api::abi::LARGEST_STATUS / 8]);
        let status = room.as_mut_ptr().expose_provenance();
        ask!(c"PMPI_Iprobe", self.source, self.tag, self.comm, &raw mut found, status)?;
        sender(mpi, Some(Status(status)).filter(|_| found != 0))
    }

    /// Waits for the sender that the library would take, so that it is recorded even if the receive ends the rank.
    fn first(self, mpi: &Mpi) -> Option<Narrowed> {
        self.await_message(mpi)?;
        let _reservation = Some(reserve()?);
        Some(Narrowed { source: self.peek(mpi)?, _reservation })
    }

    fn await_message(self, mpi: &Mpi) -> Option<()> {
        ask!(c"PMPI_Probe", self.source, self.tag, self.comm, mpi.abi.status_ignore)
    }

    fn senders(self, mpi: &Mpi) -> u32 {
        mpi.shape(self.comm).map_or(0, |shape| if shape.remote_size > 0 { shape.remote_size } else { shape.size })
    }

    /// A rank of the world as a source.
    fn source_for(self, mpi: &Mpi, rank: u32) -> Option<u32> {
        let is_inter = mpi.shape(self.comm)?.remote_size > 0;
        let senders = if is_inter { Group::remote(self.comm) } else { Group::of_communicator(self.comm) }?;
        let (world, mut source) = (lifecycle::world(mpi)?.0, -1i32);
        ask!(c"PMPI_Group_translate_ranks", world.handle(), 1, &raw const rank, senders.handle(), &raw mut source)?;
        source.try_into().ok()
    }
}

pub fn sender(mpi: &Mpi, status: Option<Status>) -> Option<u32> {
    status?.source_and_tag(mpi).0.try_into().ok()
}

/// The source that a call is to name.
struct Narrowed {
    source: u32,
    _reservation: Option<MutexGuard<'static, ()>>,
}

impl Turn {
    /// A sender whose message is there, so that the wildcard could take it: if possible, not the first to come.
    fn sway(&mut self, sought: Sought, manner: Manner) -> Option<Narrowed> {
        let (mpi, Place { rank, size }) = (self.mpi, pace::place());
        let luck = self.luck(Kind::Matches).filter(|luck| luck.is_first_visit || luck.below(1 << 16) >= 1 << 14)?;
        if manner == Manner::Sends && mpi.thread_level() == ThreadLevel::Multiple {
            // Its send may wait for a thread that the reservation holds up.
            return None;
        } else if manner == Manner::Blocks {
            sought.await_message(mpi)?;
        }
        self.name_site(Some(Kind::Matches));
        let rivals = self.stage.schedule.rivals.iter().filter(|&&(receiver, rival)| receiver == rank && rival < size);
        let rivals: Vec<u32> = rivals.filter_map(|&(_, rival)| sought.source_for(mpi, rival)).collect();
        let rival = || rivals.iter().find_map(|&rival| sought.of(rival).peek(mpi));
        let senders = sought.senders(mpi);
        let present = || (0..senders).filter_map(|source| sought.of(source).peek(mpi));
        let mut first = None;
        self.linger(if rivals.is_empty() { luck.wait() } else { FOR_RIVAL }, || {
            first = first.or_else(|| sought.peek(mpi));
            rival().is_some() || rivals.is_empty() && present().count() as u32 >= senders.saturating_sub(1).max(2)
        });
        let _reservation = Some(reserve()?);
        let others: Vec<u32> = present().filter(|&source| Some(source) != first).collect();
        let other = others.get(luck.below(others.len() as u64) as usize).copied();
        let source = rival().or(other).or_else(|| sought.peek(mpi))?;
        Some(Narrowed { source, _reservation })
    }

    /// The recorded sender, once its message is there.
    fn repeat(&mut self, sought: Sought, source: u32, waits: bool) -> Option<Narrowed> {
        let mpi = self.mpi;
        if source >= sought.senders(mpi) || !is_any(sought.source) && source as i32 != sought.source {
            return self.stray();
        } else if waits {
            self.await_cue(|| sought.of(source).peek(mpi))?;
        }
        Some(Narrowed { source, _reservation: None })
    }
}

#[inline(always)]
pub fn receive(at: Entry, sought: Sought, manner: Manner, status: usize, call: &impl Fn(i32, usize) -> i32) -> i32 {
    match is_any(sought.source).then(|| Turn::to_choose(at)).flatten() {
        Some(turn) => receive_any(turn, sought, manner, status, call),
        None => call(sought.source, status),
    }
}

fn receive_any(mut turn: Turn, sought: Sought, manner: Manner, status: usize, call: &dyn Fn(i32, usize) -> i32) -> i32 {
    let narrowed = match turn.cue() {
        Cue::Make(Choice::Received(source)) => turn.repeat(sought, source, manner == Manner::Blocks),
        Cue::Free if perturbs() && turn.is_free() => {
            turn.sway(sought, manner).or_else(|| (manner == Manner::Blocks).then(|| sought.first(turn.mpi))?)
        }
        Cue::Free => None,
        _ => turn.stray(),
    };
    if let Some(narrowed) = narrowed {
        // Ahead of the call, which the wrong message may well end.
        turn.choose(Choice::Received(narrowed.source));
        return call(narrowed.source as i32, status);
    }
    let mut room = StatusRoom::new();
    let mut statuses = Statuses::new(status, &mut room);
    statuses.require(turn.mpi, 1);
    let code = call(sought.source, statuses.address());
    let source = sender(turn.mpi, statuses.get(turn.mpi, 0).filter(|_| code == 0));
    turn.choose(source.map_or(Choice::Open, Choice::Received));
    code
}

/// # Safety
/// `request` must be where the call puts its request.
#[inline(always)]
pub unsafe fn post(at: Entry, sought: Sought, request: usize, call: &impl Fn(i32) -> i32) -> i32 {
    match is_any(sought.source).then(|| Turn::to_choose(at)).flatten() {
        // SAFETY: the contracts are the same.
        Some(turn) => unsafe { post_any(turn, sought, request, call) },
        None => call(sought.source),
    }
}

unsafe fn post_any(mut turn: Turn, sought: Sought, request: usize, call: &dyn Fn(i32) -> i32) -> i32 {
    let narrowed = match turn.cue() {
        Cue::Make(Choice::Posted(source)) => source.and_then(|source| turn.repeat(sought, source, false)),
        Cue::Free if perturbs() => turn.sway(sought, Manner::Returns),
        Cue::Free => None,
        _ => turn.stray(),
    };
    let source = narrowed.as_ref().map(|narrowed| narrowed.source);
    turn.choose(Choice::Posted(source));
    turn.stage.posts += 1;
    let code = call(source.map_or(sought.source, |source| source as i32));
    if code == 0 && source.is_none() {
        // SAFETY: MPI has just written the handle there.
        let request = unsafe { turn.mpi.handle_at(request, 0) };
        completions::await_match(&mut turn, request);
    }
    code
}

/// # Safety
/// `flag` must be the call's own.
pub unsafe fn probe(
    at: Entry,
    sought: Sought,
    flag: Option<usize>,
    status: usize,
    call: &dyn Fn(i32, usize) -> i32,
) -> i32 {
    let is_wild = is_any(sought.source);
    let may_choose = is_wild || sought.source >= 0 && (flag.is_some() || perturbs());
    let Some(mut turn) = (may_choose && flag != Some(0)).then(|| Turn::to_choose(at)).flatten() else {
        return call(sought.source, status);
    };
    if !is_wild && flag.is_none() {
        turn.stage.has_peeked = true;
        return call(sought.source, status);
    }
    let mpi = turn.mpi;
    let narrowed = match (turn.cue(), flag) {
        (Cue::Make(Choice::Found(source)), _) => turn.repeat(sought, source, true),
        // SAFETY: by this function's contract.
        (Cue::Miss, Some(flag)) => return unsafe { turn.miss(flag) },
        (Cue::Free, _) if !perturbs() || !turn.is_free() => None,
        // SAFETY: as above.
        (Cue::Free, Some(flag)) if !turn.stage.has_peeked && turn.withholds() => return unsafe { turn.miss(flag) },
        (Cue::Free, Some(_)) if is_wild => sought.peek(mpi).and_then(|_| turn.sway(sought, Manner::Returns)),
        (Cue::Free, None) => turn.sway(sought, Manner::Blocks),
        (Cue::Free, _) => None,
        _ => turn.stray(),
    };
    let mut room = StatusRoom::new();
    let mut statuses = Statuses::new(status, &mut room);
    statuses.require(mpi, 1);
    let code = call(narrowed.as_ref().map_or(sought.source, |narrowed| narrowed.source as i32), statuses.address());
    // SAFETY: MPI has just written it.
    if code == 0 && flag.is_some_and(|flag| unsafe { element::<i32>(flag, 0) } == 0) {
        turn.stage.writer.miss();
    } else {
        turn.stage.has_peeked = true;
        turn.choose(sender(mpi, statuses.get(mpi, 0).filter(|_| code == 0)).map_or(Choice::Open, Choice::Found));
    }
    code
}

/// For a receive whose match cannot be set.
pub fn pass(at: Entry, source: i32) {
    if is_any(source) {
        completions::pass(at);
    }
}

impl Turn {
    /// Makes a poll fail.
    ///
    /// # Safety
    /// `result` must be the call's flag or count.
    pub unsafe fn miss(&mut self, result: usize) -> i32 {
        self.nudge();
        self.stage.writer.miss();
        // SAFETY: by the contract above.
        unsafe { set(result, 0, 0) };
        0
    }

    /// Whether a poll is to fail, as it may for a while in any library.
    pub fn withholds(&mut self) -> bool {
        let withholds = self.luck(Kind::Completions).is_some_and(|luck| luck.is_first_visit || luck.number % 2 == 1);
        if withholds {
            self.name_site(Some(Kind::Completions));
        }
        withholds
    }
}
