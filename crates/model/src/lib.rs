//! MPI's matching rules: which send meets which receive, which calls form a collective, and who
//! waits for whom. It reads snapshots and takes time linear in their size.

mod allowance;
mod collectives;
mod divergence;
mod graph;
mod job;
mod locks;
mod messages;
mod prospect;
pub mod replay;
mod scopes;
mod traffic;

use record::{Operation, OperationKind, Process};

pub use divergence::{Disagreement, Divergence, Side};
pub use graph::{Reading, SURELY_BUFFERED_BYTES, Stance, WaitGraph, awaited_by};
pub use job::Job;
pub use locks::conflict;
pub use prospect::{Matching, Need, Prospect};
pub use scopes::{JoinedScope, Member, ScopeIndex, Scopes};
pub use traffic::{Message, Traffic};

/// An index into [`Job::ranks`].
pub type Rank = u32;

/// A job's state under MPI's rules.
pub struct Model<'a> {
    pub job: &'a Job,
    pub scopes: Scopes<'a>,
    pub traffic: Traffic,
    /// For each rank, the prospect of each of its operations.
    prospects: Vec<Vec<Prospect>>,
    sets: prospect::RankSets,
}

impl<'a> Model<'a> {
    pub fn new(job: &'a Job) -> Self {
        let scopes = Scopes::join(job);
        let traffic = Traffic::count(job, &scopes);
        let mut sets = prospect::RankSets::new(job);
        let mut prospects: Vec<Vec<Prospect>> = job
            .ranks
            .iter()
            .map(|process| vec![Prospect::UNKNOWN; process.as_ref().map_or(0, |p| p.recording.operations.len())])
            .collect();

        let mut matcher = messages::Matcher::new(job, &scopes, &traffic);
        let mut arrivals = collectives::Arrivals::new(job, &scopes);
        let holders = locks::Holders::new(job, &scopes);
        // Sends come last: their prospects depend on all the receives that are posted.
        for sends in [false, true] {
            for (rank, process) in job.known() {
                for (index, operation) in process.recording.operations.iter().enumerate() {
                    let Some(member) = scopes.member(rank, operation.scope).filter(|_| is_send(operation) == sends)
                    else {
                        continue;
                    };
                    let prospect = match operation.kind {
                        OperationKind::Opaque => Prospect::UNKNOWN,
                        OperationKind::Collective => arrivals.prospect(member, operation, &mut sets),
                        OperationKind::SharedLock | OperationKind::ExclusiveLock => {
                            holders.prospect(member, operation, &mut sets)
                        }
                        _ => matcher.prospect(member, operation, &mut sets),
                    };
                    let is_sound = scopes.get(member.scope).is_certain && !operation.cancelled;
                    prospects[rank as usize][index] = if is_sound { prospect } else { prospect.doubted() };
                }
            }
        }
        Self { job, scopes, traffic, prospects, sets }
    }

    pub fn prospect(&self, rank: Rank, operation: u32) -> &Prospect {
        self.prospects[rank as usize].get(operation as usize).unwrap_or(&Prospect::UNKNOWN)
    }

    /// The ranks that a need names.
    pub fn ranks<'s>(&'s self, need: &'s Need) -> &'s [Rank] {
        match need {
            Need::One(rank) => std::slice::from_ref(rank),
            Need::AllOf(set) | Need::AnyOf(set) => self.sets.get(*set),
        }
    }
}

pub fn is_send(operation: &Operation) -> bool {
    use OperationKind::*;
    matches!(operation.kind, Send | SynchronousSend | BufferedSend | PartitionedSend)
}

/// The procedure called at a site, without the large-count suffix.
pub fn procedure(process: &Process, site: record::SiteId) -> &str {
    process.code.sites.get(site as usize).map_or("an MPI call", |site| mpi_api::base_name(&site.procedure))
}

/// What identifies a site across ranks.
pub fn site_key(process: &Process, site: record::SiteId) -> u64 {
    process.code.sites.get(site as usize).map_or(0, |site| site.key)
}
