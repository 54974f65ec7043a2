//! Waits and tests. One request is made to go first by testing it alone, which also tells an inactive one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use record::choices::{Choice, Departure, Kind, Token};
use record::segment::OperationSlot;
use record::{NO_PEER, OperationKind};

use super::rerun::Cue;
use super::wildcards::sender;
use super::{Turn, perturbs, set};
use crate::entry::Entry;
use crate::hooks::{Status, StatusRoom, Statuses};
use crate::library::{Mpi, element};
use crate::loader;
use crate::visit::with_recorder;

/// Whether some wildcard's match is still to be learnt. If not, a wait is none of the stage's business.
static AWAITS_MATCH: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Requests {
    array: usize,
    count: usize,
    statuses: usize,
}

enum Tested {
    /// With the call's error code.
    Completed(i32),
    Inactive,
}

impl Requests {
    /// # Safety
    /// These must be the arguments of the call in progress, which the value must not outlive.
    #[inline(always)]
    pub unsafe fn new(array: usize, count: i32, statuses: usize) -> Self {
        Self { array, count: if array == 0 { 0 } else { count.max(0) as usize }, statuses }
    }

    fn handles(self, mpi: &Mpi) -> impl Iterator<Item = usize> {
        // SAFETY: the program gave this count with the array.
        (0..self.count).map(move |index| unsafe { mpi.handle_at(self.array, index) })
    }

    /// `None` while the request is in progress. The forms for some requests report errors in their own way.
    fn test_one(self, mpi: &Mpi, index: usize, as_some: bool, status: Option<Status>) -> Option<Tested> {
        type Test = unsafe extern "C-unwind" fn(i32, usize, *mut i32, *mut i32, usize) -> i32;
        static FORMS: OnceLock<[Option<usize>; 2]> = OnceLock::new();
        let find = |name| loader::next_definition(name).map(|found| found.as_ptr().expose_provenance());
        let form = FORMS.get_or_init(|| [c"PMPI_Testany", c"PMPI_Testsome"].map(find))[usize::from(as_some)];
        let Some(form) = form.filter(|_| index < self.count) else { return Some(Tested::Inactive) };
        let request = self.array + index * if mpi.abi.int_handles { 4 } else { size_of::<usize>() };
        let (mut first, mut second, status) = (0, 0, status.map_or(mpi.abi.status_ignore, |status| status.0));
        // SAFETY: both forms have this signature; the request lies in the array, and the rest is room for results.
        let code = unsafe {
            let test = std::mem::transmute::<*const (), Test>(std::ptr::with_exposed_provenance(form));
            test(1, request, &raw mut first, &raw mut second, status)
        };
        match code {
            0 if if as_some { first == 0 } else { second == 0 } => None,
            0 if first < 0 => Some(Tested::Inactive),
            _ => Some(Tested::Completed(code)),
        }
    }
}

pub fn await_match(turn: &mut Turn, request: usize) {
    turn.stage.undecided.insert(request, turn.stage.posts);
    AWAITS_MATCH.store(true, Ordering::Relaxed);
}

impl Turn {
    /// Keeps what is needed to learn wildcards' matches from the call.
    #[inline(always)]
    fn prepare<'a>(&mut self, requests: Requests, statuses: usize, room: &'a mut StatusRoom) -> Statuses<'a> {
        let mut given = Statuses::new(requests.statuses, room);
        self.stage.handles.clear();
        if !self.stage.undecided.is_empty() {
            self.stage.handles.extend(requests.handles(self.mpi));
            given.require(self.mpi, statuses);
        }
        given
    }

    fn settle(&mut self, request: usize, status: Option<Status>) {
        let Some(post) = self.stage.undecided.remove(&request) else { return };
        AWAITS_MATCH.store(!self.stage.undecided.is_empty(), Ordering::Relaxed);
        if let Some(source) = sender(self.mpi, status.filter(|status| !self.mpi.was_cancelled(status.0))) {
            self.stage.writer.write(&Token::Matched { later_posts: self.stage.posts - post, source });
        }
    }

    /// `indices` are in the order of their statuses.
    fn learn(&mut self, requests: Requests, code: i32, indices: impl Iterator<Item = usize>, statuses: &Statuses) {
        let (mpi, handles) = (self.mpi, std::mem::take(&mut self.stage.handles));
        if code != 0 {
            let freed = handles.iter().zip(requests.handles(mpi)).filter(|&(&before, now)| before != now);
            freed.for_each(|(&request, _)| self.settle(request, None));
        } else if !handles.is_empty() {
            for (position, request) in indices.enumerate().filter_map(|(at, index)| Some((at, *handles.get(index)?))) {
                self.settle(request, statuses.get(mpi, position));
            }
        }
        self.stage.handles = handles;
    }

    /// Whether a test is to fail. That needs a request which really depends on a peer.
    fn holds_back(&mut self, requests: Requests) -> bool {
        if !perturbs() || !self.is_free() || self.stage.has_inspected || !self.stage.schedule.has(Kind::Completions) {
            return false;
        }
        let may_be_slow = |operation: &OperationSlot| {
            !operation.has(OperationSlot::IDLE)
                && !operation.has(OperationSlot::CANCELLED)
                && operation.peer != NO_PEER
                && operation.kind != OperationKind::BufferedSend as u8
        };
        let mut any_may = false;
        with_recorder(self.thread, false, |recorder, mpi| {
            any_may = requests.handles(mpi).filter(|&request| !mpi.is_settled(request)).any(|request| {
                recorder.find(request as u64, u64::MAX).is_some_and(|slot| may_be_slow(recorder.operation(slot)))
            });
        });
        any_may && self.withholds()
    }

    /// Completes one request, by the seed, of those that are ready after a while. Returns it and the error code.
    fn pick(&mut self, requests: Requests, as_some: bool, status: Option<Status>) -> Option<(usize, i32)> {
        // A call for some requests must return all that the program has seen complete.
        let has_choice = requests.count > 1 && !(as_some && self.stage.has_inspected);
        let luck = self.luck(Kind::Completions).filter(|_| has_choice && self.is_free())?;
        self.name_site(Some(Kind::Completions));
        self.linger(luck.wait(), || false);
        let (count, first) = (requests.count, (luck.number % requests.count as u64) as usize);
        (0..count).map(|step| (first + count - step) % count).find_map(|index| {
            let Tested::Completed(code) = requests.test_one(self.mpi, index, as_some, status)? else { return None };
            Some((index, code))
        })
    }

    /// Completes a request that the recording names. Returns the error code.
    fn await_request(&mut self, requests: Requests, index: u32, as_some: bool, status: Option<Status>) -> Option<i32> {
        let mpi = self.mpi;
        match self.await_cue(|| requests.test_one(mpi, index as usize, as_some, status))? {
            Tested::Completed(code) => Some(code),
            Tested::Inactive => self.stray(),
        }
    }

    /// Makes a call that answers yes or no. Returns its error code, and whether it has completed anything.
    ///
    /// # Safety
    /// `flag` must be the call's own.
    #[inline(always)]
    unsafe fn poll(&mut self, flag: usize, requests: Option<Requests>, call: impl Fn() -> i32) -> (i32, bool) {
        // SAFETY: the call has just written the flag.
        let attempt = || Some(call()).filter(|&code| code != 0 || unsafe { element::<i32>(flag, 0) } != 0);
        let outcome = match self.cue() {
            Cue::Free if !requests.is_some_and(|requests| self.holds_back(requests)) => attempt(),
            // SAFETY: by this function's contract.
            Cue::Free | Cue::Miss => return (unsafe { self.miss(flag) }, false),
            Cue::Make(Choice::Done) => self.await_cue(attempt),
            Cue::Make(_) => {
                self.leave(Departure::OtherCall);
                attempt()
            }
        };
        match outcome {
            Some(_) => self.choose(Choice::Done),
            None => self.stage.writer.miss(),
        }
        (outcome.unwrap_or(0), outcome.is_some())
    }
}

#[inline(always)]
pub fn wait(at: Entry, requests: Requests, call: &impl Fn(usize) -> i32) -> i32 {
    match AWAITS_MATCH.load(Ordering::Relaxed).then(|| Turn::to_choose(at)).flatten() {
        Some(turn) => wait_and_learn(turn, requests, call),
        None => call(requests.statuses),
    }
}

fn wait_and_learn(mut turn: Turn, requests: Requests, call: &dyn Fn(usize) -> i32) -> i32 {
    let mut room = StatusRoom::new();
    let statuses = turn.prepare(requests, requests.count, &mut room);
    let code = call(statuses.address());
    turn.learn(requests, code, 0..requests.count, &statuses);
    code
}

/// # Safety
/// `flag` must be the call's own.
pub unsafe fn test(at: Entry, requests: Requests, flag: usize, call: &impl Fn(usize) -> i32) -> i32 {
    let Some(mut turn) = Turn::to_choose(at).filter(|_| flag != 0) else { return call(requests.statuses) };
    let mut room = StatusRoom::new();
    let statuses = turn.prepare(requests, requests.count, &mut room);
    // SAFETY: the contracts are the same.
    let (code, is_done) = unsafe { turn.poll(flag, Some(requests), || call(statuses.address())) };
    if is_done {
        turn.learn(requests, code, 0..requests.count, &statuses);
    }
    code
}

/// A poll that frees no request.
///
/// # Safety
/// `flag` must be the call's own.
pub unsafe fn inspect(at: Entry, flag: usize, call: &dyn Fn() -> i32) -> i32 {
    let Some(mut turn) = Turn::to_choose(at).filter(|_| flag != 0) else { return call() };
    // SAFETY: the contracts are the same.
    let (code, is_done) = unsafe { turn.poll(flag, None, call) };
    turn.stage.has_inspected |= is_done;
    code
}

/// # Safety
/// `index` and `flag` must be the call's own.
pub unsafe fn any(
    at: Entry,
    requests: Requests,
    index: usize,
    flag: Option<usize>,
    call: &dyn Fn(usize) -> i32,
) -> i32 {
    let Some(mut turn) = Turn::to_choose(at).filter(|_| index != 0 && flag != Some(0)) else {
        return call(requests.statuses);
    };
    let mut room = StatusRoom::new();
    let statuses = turn.prepare(requests, 1, &mut room);
    let (status, cue) = (statuses.get(turn.mpi, 0), turn.cue());
    let fails = matches!(cue, Cue::Miss) || flag.is_some() && turn.holds_back(requests);
    // SAFETY: by this function's contract; MPI writes both before they are read.
    unsafe {
        let forced = match (cue, flag) {
            (_, Some(flag)) if fails => {
                set(index, 0, turn.mpi.abi.undefined);
                return turn.miss(flag);
            }
            (Cue::Make(Choice::Any(chosen)), _) => {
                turn.await_request(requests, chosen, false, status).map(|code| (chosen as usize, code))
            }
            (Cue::Free, _) => turn.pick(requests, false, status),
            _ => turn.stray(),
        };
        if let Some((chosen, _)) = forced {
            set(index, 0, chosen as i32);
            flag.into_iter().for_each(|flag| set(flag, 0, 1));
        }
        let code = forced.map_or_else(|| call(statuses.address()), |(_, code)| code);
        if code == 0 && flag.is_some_and(|flag| element::<i32>(flag, 0) == 0) {
            turn.stage.writer.miss();
            return code;
        }
        let chosen = (code == 0 || forced.is_some()).then(|| u32::try_from(element::<i32>(index, 0)).ok()).flatten();
        turn.choose(chosen.map_or(Choice::Open, Choice::Any));
        turn.learn(requests, code, chosen.into_iter().map(|chosen| chosen as usize), &statuses);
        code
    }
}

/// # Safety
/// `count` and `indices` must be the call's own.
pub unsafe fn some(
    at: Entry,
    requests: Requests,
    count: usize,
    indices: usize,
    is_test: bool,
    call: &dyn Fn(usize) -> i32,
) -> i32 {
    let Some(mut turn) = Turn::to_choose(at).filter(|_| count != 0 && indices != 0) else {
        return call(requests.statuses);
    };
    let (mpi, mut room) = (turn.mpi, StatusRoom::new());
    let statuses = turn.prepare(requests, requests.count, &mut room);
    let (mut chosen, mut code, cue) = (Vec::new(), 0, turn.cue());
    match cue {
        // SAFETY: by this function's contract.
        Cue::Miss if is_test => return unsafe { turn.miss(count) },
        // SAFETY: as above.
        Cue::Free if is_test && turn.holds_back(requests) => return unsafe { turn.miss(count) },
        Cue::Free => {
            if let Some((index, result)) = turn.pick(requests, true, statuses.get(mpi, 0)) {
                (chosen, code) = (vec![index as u32], result);
            }
        }
        Cue::Make(Choice::Several(recorded)) if recorded.len() <= requests.count => {
            for index in recorded {
                let status = statuses.get(mpi, chosen.len());
                let Some(result) = turn.await_request(requests, index, true, status) else { break };
                chosen.push(index);
                code = code.max(result);
            }
        }
        _ => turn.leave(Departure::OtherCall),
    }
    // SAFETY: by this function's contract, and there are no more indices than requests.
    unsafe {
        if chosen.is_empty() {
            code = call(statuses.address());
            let completed = if code == 0 { element::<i32>(count, 0) } else { -1 };
            if completed == 0 {
                turn.stage.writer.miss();
                return code;
            }
            chosen.extend((0..completed).map(|position| element::<u32>(indices, position as usize)));
        } else {
            set(count, 0, chosen.len() as i32);
            chosen.iter().enumerate().for_each(|(position, &index)| set(indices, position, index as i32));
        }
    }
    turn.learn(requests, code, chosen.iter().map(|&index| index as usize), &statuses);
    turn.choose(if chosen.is_empty() { Choice::Open } else { Choice::Several(chosen) });
    code
}

/// For `MPI_Request_free`: the handle may soon be another request's.
///
/// # Safety
/// `request` must be null or point to a handle.
pub unsafe fn forget(at: Entry, request: usize) {
    if let Some(mut turn) =
        (request != 0 && AWAITS_MATCH.load(Ordering::Relaxed)).then(|| Turn::to_choose(at)).flatten()
    {
        // SAFETY: by this function's contract.
        turn.settle(unsafe { turn.mpi.handle_at(request, 0) }, None);
    }
}

/// For a call whose choice is not recorded.
pub fn pass(at: Entry) {
    if let Some(mut turn) = Turn::to_choose(at) {
        turn.stage.has_inspected = true;
        turn.name_site(None);
    }
}
