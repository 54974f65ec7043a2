//! What the library's own queues add to the story of a hang, under `--pvar queues`.

use finding::{VerdictKind, counted};
use model::Rank;
use mpi_api::tool::{POSTED_QUEUES, UNEXPECTED_QUEUES};
use record::{OperationKind, ScopeKind};

use super::Story;
use crate::scene::{Pending, Scene};

const MOST_NOTES: usize = 3;

/// The queues of a rank that waits in a receive.
#[derive(PartialEq)]
struct Queues {
    rank: Rank,
    /// `None` if the library counts all sources together.
    source: Option<Rank>,
    posted: u64,
    unexpected: u64,
}

/// Only named sources on `MPI_COMM_WORLD` are counted by every library.
fn queues(scene: &Scene, pending: Pending) -> Option<Queues> {
    let Pending { rank, process, operation, .. } = pending;
    scene.model.scopes.member(rank, operation.scope).filter(|member| member.view.kind == ScopeKind::World)?;
    let reading = |names: [&str; 2]| process.recording.readings.iter().find(|it| names.contains(&it.name.as_str()));
    let (posted, unexpected, peer) =
        (reading(POSTED_QUEUES)?, reading(UNEXPECTED_QUEUES)?, operation.peer.try_into().ok()?);
    let (source, posted, unexpected) = match posted.by_rank {
        Some(_) => (scene.peer(pending), posted.for_rank(peer)?, unexpected.for_rank(peer)?),
        None => (None, posted.sum, unexpected.sum),
    };
    Some(Queues { rank, source, posted: posted as u64, unexpected: unexpected as u64 })
}

pub(super) fn strengthen(scene: &Scene, mut story: Story) -> Story {
    let waits = story.finding.ranks.iter().flat_map(|&rank| scene.holding_up(rank));
    let receives = waits.filter(|pending| pending.operation.kind == OperationKind::Receive);
    let mut all: Vec<Option<Queues>> = receives.map(|pending| queues(scene, pending)).collect();
    all.dedup();
    for Queues { rank, source, posted, unexpected } in all.iter().flatten().take(MOST_NOTES) {
        let from = source.map(|source| format!(" from rank {source}")).unwrap_or_default();
        let (posted, unexpected) = (counted(*posted, "posted receive"), counted(*unexpected, "unexpected message"));
        story.finding.notes.push(format!("the library's queues on rank {rank} hold {posted} and {unexpected}{from}"));
    }
    let are_unmatched = !all.is_empty() && all.iter().all(|queues| queues.as_ref().is_some_and(|it| it.posted > 0));
    story.verdict.summary += match story.verdict.kind {
        VerdictKind::Library if are_unmatched => ", yet the library's own queue holds the receive unmatched",
        VerdictKind::Application if are_unmatched => "; the library's own queues confirm the unmatched receives",
        _ => "",
    };
    story
}
