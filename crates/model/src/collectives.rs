//! Who has arrived at a collective call.

use record::{CollectiveCall, NO_PEER, Needs, Operation, OperationKind, Process};
use rustc_hash::FxHashMap;

use crate::prospect::RankSets;
use crate::{Job, Member, Need, Prospect, Rank, ScopeIndex, Scopes, procedure};

/// Members examined for a meeting once all of them would cost too much. One absent rank proves a wait.
const SAMPLED_MEMBERS: usize = 16;

/// A collective call, by all that its members must agree on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Meeting<'a> {
    scope: ScopeIndex,
    ordinal: u64,
    round: u32,
    procedure: &'a str,
    root: i32,
}

#[derive(Clone, Copy)]
struct Absent {
    set: u32,
    /// Else the set holds only the first few.
    is_whole: bool,
}

pub(crate) struct Arrivals<'m, 'a> {
    job: &'a Job,
    scopes: &'m Scopes<'a>,
    /// By the meeting and the set of ranks that were examined.
    absent: FxHashMap<(Meeting<'a>, u32), Absent>,
    /// The rounds of persistent collectives, by rank, scope id and ordinal.
    rounds: FxHashMap<(Rank, u64, u64), u32>,
    /// Each rank's kept collective calls, indexed when first needed.
    logs: FxHashMap<Rank, FxHashMap<(u64, u64), &'a CollectiveCall>>,
}

impl<'m, 'a> Arrivals<'m, 'a> {
    pub fn new(job: &'a Job, scopes: &'m Scopes<'a>) -> Self {
        let operations = job
            .known()
            .flat_map(|(rank, process)| process.recording.operations.iter().map(move |operation| (rank, operation)));
        let rounds = operations
            .filter(|(_, operation)| {
                operation.kind == OperationKind::Collective && (operation.idle || operation.round > 0)
            })
            .map(|(rank, operation)| ((rank, operation.scope, operation.ordinal), operation.round));
        Self { job, scopes, absent: FxHashMap::default(), rounds: rounds.collect(), logs: FxHashMap::default() }
    }

    pub fn prospect(&mut self, member: Member, operation: &Operation, sets: &mut RankSets) -> Prospect {
        let Some(process) = self.job.process(member.rank).filter(|_| !operation.idle) else { return Prospect::DONE };
        let (scopes, inter) = (self.scopes, member.view.remote_size > 0);
        let meeting = Meeting {
            scope: member.scope,
            ordinal: operation.ordinal,
            round: operation.round,
            procedure: procedure(process, operation.site),
            root: if inter { NO_PEER } else { operation.peer },
        };
        let members = sets.members(scopes, member);
        let Absent { set: absent, is_whole } = self.absent_among(members, meeting, sets);
        let first_absent = sets.get(absent).first().copied();
        if is_whole && first_absent.is_none() {
            let prospect = Prospect::matched(Need::AllOf(members));
            return if sets.get(members).len() == member.view.size as usize + member.view.remote_size as usize {
                prospect
            } else {
                prospect.doubted()
            };
        }

        let mut absent_peer = |peer: i32| scopes.peer(member, peer).filter(|&rank| !self.has_arrived(rank, meeting));
        let necessary = match operation.needs {
            Needs::Nobody => None,
            Needs::Root => absent_peer(operation.peer).map(Need::One),
            Needs::Neighbours => {
                let sources: Vec<Rank> =
                    member.view.sources.iter().filter_map(|&source| absent_peer(source as i32)).collect();
                (!sources.is_empty()).then(|| Need::AllOf(sets.add(sources)))
            }
            // The set is in the scope's order. Its first rank stands for all the lower ones.
            Needs::LowerRanks => first_absent
                .filter(|&first| {
                    scopes.member_of(first, member.scope).is_some_and(|first| first.view.rank < member.view.rank)
                })
                .map(Need::One),
            Needs::Everyone => {
                let sources = if inter { sets.peers(scopes, member) } else { members };
                let set = self.absent_among(sources, meeting, sets).set;
                (!sets.get(set).is_empty()).then_some(Need::AllOf(set))
            }
        };
        let possible = Need::AllOf(if is_whole { absent } else { members });
        if first_absent.is_none() && necessary.is_none() {
            return Prospect::unclear(possible);
        }
        Prospect { necessary, ..Prospect::unmatched(possible, false) }
    }

    fn absent_among(&mut self, ranks: u32, meeting: Meeting<'a>, sets: &mut RankSets) -> Absent {
        if let Some(&absent) = self.absent.get(&(meeting, ranks)) {
            return absent;
        }
        let count = sets.get(ranks).len();
        let is_whole = count <= SAMPLED_MEMBERS || sets.affords(count);
        let examined = sets.get(ranks).iter().take(if is_whole { count } else { SAMPLED_MEMBERS });
        let found = examined.copied().filter(|&rank| !self.has_arrived(rank, meeting)).collect();
        let absent = Absent { set: sets.add(found), is_whole };
        self.absent.insert((meeting, ranks), absent);
        absent
    }

    /// A rank that made another call in this place of the sequence has not arrived, and never will.
    fn has_arrived(&mut self, rank: Rank, meeting: Meeting) -> bool {
        let (Some(process), Some(member)) = (self.job.process(rank), self.scopes.member_of(rank, meeting.scope)) else {
            return false;
        };
        let round = || self.rounds.get(&(rank, member.view.id, meeting.ordinal));
        if member.view.collectives < meeting.ordinal
            || meeting.round > 0 && round().is_some_and(|&round| round < meeting.round)
        {
            return false;
        }
        let call = self.call(rank, process, member.view.id, meeting.ordinal);
        call.is_none_or(|call| procedure(process, call.site) == meeting.procedure && call.root == meeting.root)
    }

    fn call(&mut self, rank: Rank, process: &'a Process, scope: u64, ordinal: u64) -> Option<&'a CollectiveCall> {
        const NEAR_THE_END: usize = 8;
        let log = &process.recording.collectives;
        let recent = log.iter().rev().take(NEAR_THE_END).find(|call| (call.scope, call.ordinal) == (scope, ordinal));
        recent.or_else(|| {
            let index = || log.iter().map(|call| ((call.scope, call.ordinal), call)).collect();
            self.logs.entry(rank).or_insert_with(index).get(&(scope, ordinal)).copied()
        })
    }
}
