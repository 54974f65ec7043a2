//! Where one rank's calls in two runs part ways. Lines are not compared, since the program may have been edited.

use finding::counted;
use finding::difference::{Parting, Step};
use record::{ANY_SOURCE, ANY_TAG, Cause, NO_PEER, ScopeKind, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

use crate::{Action, Call, Extent, History, Kind, Operation, Origin, Rank, Role, Scope, ScopeIndex, Seat, SiteIndex};

/// A call, or one half of an exchange.
struct Item {
    site: SiteIndex,
    operation: Operation,
    made: Option<Seat>,
}

/// One run's side of the comparison.
struct Side<'a> {
    run: &'a History,
    /// Scopes have other ids in each run, so they go by the order of their first use.
    scopes: FxHashMap<ScopeIndex, usize>,
}

/// `is_alike`: both runs have the same kind of record, and so leave out the same calls.
fn items(run: &History, rank: Rank, is_alike: bool) -> impl Iterator<Item = Item> {
    let parts = move |Call { site, action }| {
        let item = |operation| Some(Item { site, operation, made: None });
        let procedure = run.procedure(site);
        match action {
            Action::Begin(operation) => [item(operation), None],
            Action::Exchange(send, receive) => [item(send), item(receive)],
            Action::Create(operation, made) => [Some(Item { site, operation, made }), None],
            Action::Free(seat) => [item(Operation::new(Role::Other, seat)), None],
            // How often the others are called depends on time.
            Action::End(_) if matches!(procedure.stem.as_str(), "wait" | "waitall") => {
                [item(Operation::new(Role::Other, None)), None]
            }
            Action::End(_) => [None, None],
        }
    };
    run.calls(rank).flat_map(parts).flatten().filter(move |Item { site, operation, .. }| {
        let procedure = run.procedure(*site);
        let is_in_every_record = match procedure.kind {
            Kind::Other | Kind::Wait | Kind::FreeCommunicator | Kind::Immaterial => false,
            Kind::Start => operation.is_message() && operation.peer != NO_PEER,
            _ => !operation.is_message() || operation.peer != NO_PEER,
        };
        procedure.name != "MPI_Iprobe" && (is_alike || is_in_every_record)
    })
}

impl<'a> Side<'a> {
    fn scope(&self, seat: Seat) -> &'a Scope {
        &self.run.scopes[seat.scope as usize]
    }

    fn identify(&mut self, seat: Option<Seat>) -> Option<(usize, Option<(u32, usize)>)> {
        let (seat, next) = (seat?, self.scopes.len());
        // Worlds of two sizes are told once, and not as a difference in each rank's first call.
        let place = (self.scope(seat).kind != ScopeKind::World).then(|| (seat.rank, self.run.peers(seat).len()));
        Some((*self.scopes.entry(seat.scope).or_insert(next), place))
    }

    fn describe(&self, Item { site, operation, made }: &Item) -> Step {
        let procedure = self.run.procedure(*site);
        let peer = match operation.peer {
            ANY_SOURCE if operation.is_message() => "any rank".into(),
            NO_PEER => "MPI_PROC_NULL".into(),
            ..0 => "an invalid rank".into(),
            peer => format!("rank {peer}"),
        };
        let tag = if operation.tag == ANY_TAG { "any tag".into() } else { format!("tag {}", operation.tag) };
        let mut parts = match operation.role {
            Role::Send => vec![format!("to {peer}"), tag],
            Role::Receive | Role::Probe => vec![format!("from {peer}"), tag],
            _ if operation.peer < 0 => Vec::new(),
            Role::Collective => vec![format!("with root {}", operation.peer)],
            Role::Other => vec![format!("at {peer}")],
        };
        let datatype = operation.datatype.as_ref().map(|basic| format!(" of {}", basic.name)).unwrap_or_default();
        parts.extend((operation.bytes != UNKNOWN_BYTES).then(|| counted(operation.bytes, "byte") + &datatype));
        parts.extend(operation.reduction().map(String::from));
        let scope = operation.seat.map(|seat| self.scope(seat)).filter(|scope| scope.kind != ScopeKind::World);
        parts.extend(scope.map(|scope| format!("on {}", scope.name)));
        let mut text = format!("{} {}", procedure.name, parts.join(", ")).trim_end().to_owned();
        text.extend(operation.matched.map(|(source, tag)| format!(": matched rank {source}, tag {tag}")));
        text.extend(made.map(|seat| format!(": made it rank {} of {}", seat.rank, self.run.peers(seat).len())));
        Step { procedure: Some(procedure.name.clone()), text, location: self.run.location(*site).cloned() }
    }

    /// What became of the rank after its last call.
    fn describe_end(&self, rank: Rank) -> Step {
        let process = self.run.job.process(rank);
        let (abort, ending) =
            (process.and_then(|one| one.recording.abort), process.and_then(|one| one.ending.as_ref()));
        let (text, site) = match (self.run.standstill(rank), abort, ending.map(|ending| ending.cause)) {
            _ if self.run.has_finalized(rank) => {
                return Step { procedure: Some("MPI_Finalize".into()), text: "MPI_Finalize".into(), location: None };
            }
            (_, Some(abort), _) => {
                (format!("it called MPI_Abort with code {}", abort.code), Some(self.run.site(rank, abort.site)))
            }
            (Some(standstill), ..) => {
                let manner = if standstill.is_polling { "kept calling" } else { "stayed in" };
                (format!("it {manner} {}", self.run.procedure(standstill.site).name), Some(standstill.site))
            }
            (.., Some(Cause::Exit { status })) => (format!("it exited with status {status}"), None),
            (.., Some(Cause::Signal { number, .. })) => (format!("it got {}", finding::signal_name(number)), None),
            _ => ("it stayed outside MPI".into(), None),
        };
        let location = site.and_then(|site| self.run.location(site).cloned());
        Step { procedure: None, text: format!("no further call: {text}"), location }
    }
}

/// Whether both are known, and unequal.
fn conflict<T: PartialEq>([first, second]: [Option<T>; 2]) -> bool {
    first.zip(second).is_some_and(|(first, second)| first != second)
}

fn difference(sides: &mut [Side; 2], items: [&Item; 2]) -> Option<&'static str> {
    let scopes = [0, 1].map(|side| sides[side].identify(items[side].operation.seat));
    let made = [0, 1].map(|side| sides[side].identify(items[side].made));
    let names = [0, 1].map(|side| &sides[side].run.procedure(items[side].site).name);
    let both @ [first, second] = items.map(|item| &item.operation);
    let terms = both.map(|one| Some(&one.collective.as_ref()?.terms));
    let differences = [
        (names[0] != names[1] || first.role != second.role, "procedure"),
        (conflict(scopes) || conflict(made), "communicator"),
        (first.peer != second.peer, if first.role == Role::Collective { "root" } else { "peer" }),
        (first.is_message() && first.tag != second.tag, "tag"),
        (conflict(both.map(|one| one.datatype.as_ref().map(|basic| &basic.name))), "datatype"),
        (conflict(both.map(|one| Some(one.bytes).filter(|&bytes| bytes != UNKNOWN_BYTES))), "size"),
        (conflict(terms), "arguments"),
        (conflict(both.map(|one| one.matched)), "match"),
    ];
    differences.into_iter().find_map(|(holds, name)| holds.then_some(name))
}

pub fn first_difference(runs: [&History; 2], rank: Rank) -> Option<Parting> {
    let is_alike = runs[0].origin() == runs[1].origin();
    // Recent calls do not say what `MPI_Start` starts.
    let knows_starts = is_alike || runs.iter().all(|run| run.origin() != Origin::RecentCalls);
    let mut streams = runs.map(|run| {
        items(run, rank, is_alike).filter(move |item| knows_starts || run.procedure(item.site).kind != Kind::Start)
    });
    let mut sides = runs.map(|run| Side { run, scopes: FxHashMap::default() });
    for number in 1.. {
        let items = streams.each_mut().map(Iterator::next);
        let is_cut = |side: usize| items[side].is_none() && runs[side].extent(rank) == Extent::Cut;
        let differs_in = match &items {
            _ if is_cut(0) || is_cut(1) => break,
            [Some(first), Some(second)] => difference(&mut sides, [first, second]),
            [None, None] if runs[0].has_finalized(rank) == runs[1].has_finalized(rank) => break,
            _ => Some("end"),
        };
        if let Some(differs_in) = differs_in {
            let step = |side: usize| match &items[side] {
                Some(item) => sides[side].describe(item),
                None => sides[side].describe_end(rank),
            };
            return Some(Parting { ranks: rank.into(), differs_in, number, calls: [0, 1].map(step) });
        }
    }
    None
}
