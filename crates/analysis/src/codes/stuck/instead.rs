//! What the awaited ranks did instead, in calls that have returned and so are on no stack.

use finding::Place;
use model::Rank;
use record::OperationKind;

use super::Case;
use crate::codes::MOST_GROUPS;
use crate::codes::unreceived_message::unclaimed;
use crate::scene::{Pending, Scene, groups};

pub(super) fn places(case: &Case, wait: Pending) -> Vec<Place> {
    let scene = case.scene;
    let awaited = scene.prospect(wait).possible.as_ref().map_or(&[][..], |need| scene.model.ranks(need));
    let is_collective = wait.operation.kind == OperationKind::Collective;
    let collective = awaited.iter().filter(|_| !is_collective).find_map(|&rank| passed_collective(scene, wait, rank));
    // Beside a better explanation, messages that lie about are likely meant for later.
    let aside = !is_collective || case.divergence.is_some();
    let messages = left_messages(case, wait.rank, awaited).into_iter().map(|place| Place { aside, ..place });
    collective.into_iter().chain(messages).collect()
}

/// The waiting rank's next collective call, if this rank has been through it already.
fn passed_collective(scene: &Scene, wait: Pending, rank: Rank) -> Option<Place> {
    let (scopes, process) = (&scene.model.scopes, scene.job.process(rank)?);
    let own = scopes.member(wait.rank, wait.operation.scope)?;
    let next = (scopes.member_of(rank, own.scope)?.view.id, own.view.collectives.checked_add(1)?);
    let call = process.recording.collectives.iter().rfind(|call| (call.scope, call.ordinal) == next)?;
    let is_in_it = scene.all_pending(rank).any(|pending| {
        pending.operation.kind == OperationKind::Collective
            && (pending.operation.scope, pending.operation.ordinal) == next
    });
    let label = format!("collective call {}: has returned, but was not made by rank {}", next.1, wait.rank);
    (!is_in_it).then(|| scene.place([rank], process, call.site, label))
}

fn left_messages(case: &Case, waiter: Rank, awaited: &[Rank]) -> Vec<Place> {
    let scene = case.scene;
    let awaited = crate::scene::words::ranks(awaited);
    let mut messages = unclaimed(scene);
    messages.retain(|(message, _)| {
        message.destination == waiter
            && awaited.binary_search(&message.source).is_ok()
            && case.near_misses.iter().all(|miss| miss.message != *message)
    });
    let by_site =
        groups(messages, |(message, _)| Some(model::site_key(scene.job.process(message.source)?, message.site?)));
    let place = |group: &Vec<_>| scene.left_lying(group[0]);
    by_site.iter().take(MOST_GROUPS / 2).filter_map(place).collect()
}
