//! Each rank's calls in order, from whatever a run has kept: a trace, the call log of `check`, or the recent calls
//! of `run`. They are streamed, so a reader's memory need not grow with the run.

mod births;
mod call;
mod diff;
mod logged;
mod procedure;
mod recent;
mod traced;

use std::sync::Arc;

use finding::{JobReport, Location, Ranks, SitePath};
use model::Job;
pub use model::Rank;
use record::log::Chunk;
use record::{Gap, Life, OperationKind, Phase, Process, ScopeId, SiteId, Wait};
use rustc_hash::FxHashMap;
use timeline::{Names, OwnNumbers, Site, Trace};
pub use timeline::{Scope, ScopeIndex, SiteIndex};

pub use call::{Action, Call, Operation, Request, Role, Seat, Standstill};
pub use diff::{diff, launcher_name};
pub use procedure::{Kind, Procedure};

pub const HOW_TO_RECORD: &str =
    "record all calls with `mpiscope check -- mpirun ...` or `mpiscope trace -- mpirun ...`";

/// What a run without a trace has kept.
pub enum Record {
    Logged(Vec<Chunk>),
    Recent,
}

enum Store {
    Traced(Box<Trace>),
    /// By rank.
    Logged(Vec<logged::Log>),
    Recent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Trace,
    CallLog,
    RecentCalls,
}

/// How much of a rank's calls is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// The later ones are lost.
    Cut,
    /// The first ones are.
    Headless,
}

pub struct History {
    pub job: Arc<Job>,
    pub report: JobReport,
    pub scopes: Vec<Scope>,
    sites: Vec<Site>,
    procedures: Vec<Procedure>,
    numbers: Vec<OwnNumbers>,
    seats: Vec<FxHashMap<ScopeId, Seat>>,
    store: Store,
}

/// How a request has ended, if that says more than its beginning did.
#[derive(Clone, Copy)]
enum Fate {
    Matched(i32, i32),
    Cancelled,
    LeftOpen,
}

/// A call, and the fates of the requests that it ends.
type Told = (Call, Vec<(u32, Fate)>);

impl History {
    pub fn of_trace(job: Arc<Job>, mut trace: Trace) -> Self {
        let names = Names {
            sites: std::mem::take(&mut trace.sites),
            functions: std::mem::take(&mut trace.functions),
            scopes: std::mem::take(&mut trace.scopes),
            by_rank: job.all_ranks().map(|rank| trace.own_numbers(rank)).collect(),
        };
        Self::new(job, std::mem::take(&mut trace.report), names, Store::Traced(trace.into()))
    }

    pub fn of(job: Arc<Job>, record: Record, report: JobReport, paths: Vec<SitePath>) -> Self {
        let (views, store) = match record {
            Record::Logged(chunks) => {
                let (views, logs) = logged::open(&job, chunks);
                (views, Store::Logged(logs))
            }
            Record::Recent => {
                let views = job.ranks.iter().map(|process| Some(process.as_ref()?.recording.scopes.clone()));
                (views.map(Option::unwrap_or_default).collect(), Store::Recent)
            }
        };
        let names = Names::new(&job, views, paths);
        Self::new(job, report, names, store)
    }

    fn new(job: Arc<Job>, report: JobReport, names: Names, store: Store) -> Self {
        let Names { sites, functions, scopes, by_rank: numbers } = names;
        let seats = |(_, members): &OwnNumbers| members.iter().flatten().map(|one| (one.id, one.into())).collect();
        let procedures = functions.iter().map(|name| Procedure::named(name)).collect();
        Self { job, report, scopes, sites, procedures, seats: numbers.iter().map(seats).collect(), numbers, store }
    }

    pub fn origin(&self) -> Origin {
        match self.store {
            Store::Traced(_) => Origin::Trace,
            Store::Logged(_) => Origin::CallLog,
            Store::Recent => Origin::RecentCalls,
        }
    }

    pub fn procedure(&self, site: SiteIndex) -> &Procedure {
        &self.procedures[self.sites[site as usize].function as usize]
    }

    /// The program's own line.
    pub fn location(&self, site: SiteIndex) -> Option<&Location> {
        self.sites[site as usize].path.first()
    }

    pub fn site_count(&self) -> usize {
        self.sites.len()
    }

    pub fn extent(&self, rank: Rank) -> Extent {
        let Some(process) = self.job.process(rank) else { return Extent::Headless };
        let is_cut = match &self.store {
            Store::Traced(trace) => trace.is_cut(rank),
            Store::Logged(logs) => logs[rank as usize].is_cut,
            Store::Recent if !recent::reaches_start(process) => return Extent::Headless,
            Store::Recent => false,
        };
        let is_lost = process.recording.gaps.contains(&Gap::Stopped) || process.watch.life == Life::Silent;
        if is_cut || is_lost { Extent::Cut } else { Extent::Whole }
    }

    pub fn ranks_with(&self, extent: Extent) -> Ranks {
        self.job.all_ranks().filter(|&rank| self.extent(rank) == extent).collect()
    }

    /// Their threads' calls come as one sequence.
    pub fn threaded_ranks(&self) -> Ranks {
        self.job.known().filter(|(_, process)| process.recording.threads.len() > 1).map(|(rank, _)| rank).collect()
    }

    /// The rank's calls are all there, and `MPI_Finalize` follows them.
    pub fn has_finalized(&self, rank: Rank) -> bool {
        self.whole(rank).is_some_and(|process| process.recording.phase >= Phase::Finalizing)
    }

    fn whole(&self, rank: Rank) -> Option<&Process> {
        self.job.process(rank).filter(|_| self.extent(rank) == Extent::Whole)
    }

    /// The rank of the job that a member means by a peer's number.
    pub fn peer(&self, seat: Seat, peer: i32) -> Option<Rank> {
        *self.peers(seat).get(usize::try_from(peer).ok()?)?
    }

    pub fn peers(&self, seat: Seat) -> &[Option<Rank>] {
        let groups = &self.scopes[seat.scope as usize].groups;
        &groups[usize::from(seat.group == 0 && !groups[1].is_empty())]
    }

    pub fn seat_in(&self, rank: Rank, scope: ScopeIndex) -> Option<Seat> {
        self.numbers[rank as usize].1.iter().flatten().find(|member| member.scope == scope).map(Seat::from)
    }

    fn seat(&self, rank: Rank, id: ScopeId) -> Option<Seat> {
        self.seats[rank as usize].get(&id).copied()
    }

    fn site(&self, rank: Rank, own: SiteId) -> SiteIndex {
        self.numbers[rank as usize].0.get(own as usize).copied().unwrap_or(0)
    }

    fn told(&self, rank: Rank) -> Box<dyn Iterator<Item = Told> + '_> {
        match &self.store {
            Store::Traced(trace) => Box::new(traced::Calls::new(self, trace, rank)),
            Store::Logged(logs) => Box::new(logged::Calls::new(self, &logs[rank as usize], rank)),
            Store::Recent => Box::new(recent::calls(self, rank).into_iter().map(|call| (call, Vec::new()))),
        }
    }

    /// Each operation comes with its outcome, which takes a second reading if there are requests.
    pub fn calls(&self, rank: Rank) -> impl Iterator<Item = Call> + '_ {
        let mut fates = None;
        self.told(rank).enumerate().map(move |(index, (mut call, _))| {
            if let Action::Begin(operation @ Operation { request: Request::Numbered(_), .. }) = &mut call.action {
                match fates.get_or_insert_with(|| self.fates(rank)).get(&index) {
                    Some(&Fate::Matched(source, tag)) => operation.matched = Some((source, tag)),
                    Some(Fate::Cancelled) => operation.is_cancelled = true,
                    Some(Fate::LeftOpen) => operation.is_left_open = true,
                    None => {}
                }
            }
            call
        })
    }

    /// By the index of the call that began the request.
    fn fates(&self, rank: Rank) -> FxHashMap<usize, Fate> {
        let (mut open, mut fates) = (FxHashMap::default(), FxHashMap::default());
        for (index, (call, ended)) in self.told(rank).enumerate() {
            fates.extend(ended.into_iter().filter_map(|(number, fate)| Some((*open.get(&number)?, fate))));
            match call.action {
                Action::Begin(Operation { request: Request::Numbered(number), .. }) => {
                    fates.extend(open.insert(number, index).map(|displaced| (displaced, Fate::LeftOpen)));
                }
                Action::End(numbers) => numbers.iter().for_each(|number| _ = open.remove(number)),
                _ => {}
            }
        }
        fates.extend(open.into_values().map(|index| (index, Fate::LeftOpen)));
        fates
    }

    pub fn standstill(&self, rank: Rank) -> Option<Standstill> {
        let recording = &self.whole(rank)?.recording;
        let describe = |known: &record::Operation| {
            let role = match known.kind {
                OperationKind::Send | OperationKind::SynchronousSend | OperationKind::BufferedSend => Role::Send,
                OperationKind::Receive => Role::Receive,
                OperationKind::Probe => Role::Probe,
                OperationKind::Collective => Role::Collective,
                _ => Role::Other,
            };
            let seat = self.seat(rank, known.scope);
            Operation { peer: known.peer, tag: known.tag, bytes: known.bytes, ..Operation::new(role, seat) }
        };
        let mut waiting = recording.threads.iter().filter(|thread| matches!(thread.wait, Wait::All | Wait::Any));
        if let Some(thread) = waiting.next() {
            let awaited = thread.awaited.iter().filter_map(|&index| recording.operations.get(index as usize));
            let (site, operations) = (self.site(rank, thread.site), awaited.map(describe).collect());
            return Some(Standstill { site, needs_one: thread.wait == Wait::Any, is_polling: false, operations });
        }
        let site = self.site(rank, recording.operations.iter().find_map(|known| known.polled_at)?);
        let operations = recording.operations.iter().filter(|known| known.polled_at.is_some()).map(describe).collect();
        let needs_one = self.procedure(site).stem != "testall";
        (recording.phase == Phase::Running).then_some(Standstill { site, needs_one, is_polling: true, operations })
    }
}
