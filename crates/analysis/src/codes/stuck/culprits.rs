//! Which ranks to look at first: those that did something else than the rest.

use model::{Disagreement, Need, Rank, Stance};
use record::{Flow, OperationKind};
use rustc_hash::FxHashMap;

use super::{Case, is_lock};
use crate::scene::{Pending, Scene, groups, words};

pub(super) fn of(case: &Case) -> Vec<Rank> {
    let by_near_miss = || case.near_misses.first()?.culprits(case.scene);
    let culprits = by_divergence(case)
        .or_else(by_near_miss)
        .or_else(|| by_message(case))
        .or_else(|| by_lock(case))
        .unwrap_or_else(|| by_majority(case));
    words::ranks(&culprits).to_vec()
}

fn by_divergence(case: &Case) -> Option<Vec<Rank>> {
    let divergence = case.divergence.as_ref()?;
    let [most, odd] = &divergence.sides;
    let is_tie = odd.ranks.len() >= most.ranks.len()
        && matches!(divergence.disagreement, Disagreement::Root | Disagreement::Size);
    Some(if is_tie { [most.ranks.as_slice(), &odd.ranks].concat() } else { odd.ranks.clone() })
}

/// A rank that has gone on to a collective, or to its end, without the message or unlock that
/// another waits for.
fn by_message(case: &Case) -> Option<Vec<Rank>> {
    let (collectives, others): (Vec<Pending>, Vec<Pending>) =
        case.reasons.iter().flatten().partition(|pending| pending.operation.kind == OperationKind::Collective);
    let in_collective = words::ranks(&collectives.iter().map(|pending| pending.rank).collect::<Vec<_>>());
    let has_gone_on = |rank: &Rank| {
        case.stuck.stances[*rank as usize] == Stance::Finished || in_collective.binary_search(rank).is_ok()
    };
    let is_alone = others.iter().all(|pending| pending.rank == others[0].rank);
    if let Some(&first) = others.first().filter(|_| is_alone)
        && let Some(Need::One(sender)) = case.scene.prospect(first).possible
        && has_gone_on(&sender)
        && is_one_too_many(case.scene, first, sender)
    {
        return Some(vec![first.rank]);
    }
    let mut culprits = Vec::new();
    let mut seen = rustc_hash::FxHashSet::default();
    for pending in others {
        match case.scene.prospect(pending).possible {
            Some(need @ Need::AnyOf(_)) if seen.insert(need) => {
                let senders: Vec<Rank> =
                    case.scene.model.ranks(&need).iter().copied().filter(|&rank| rank != pending.rank).collect();
                if senders.iter().all(has_gone_on) {
                    culprits.extend(laggards(case, pending, &senders).unwrap_or(vec![pending.rank]));
                }
            }
            Some(need @ (Need::One(_) | Need::AllOf(_))) if seen.insert(need) => {
                culprits.extend(case.scene.model.ranks(&need).iter().copied().filter(has_gone_on));
            }
            _ => {}
        }
    }
    (!culprits.is_empty()).then_some(culprits)
}

/// Whether a receive asks for another round, after all the other ranks have made equally many and gone on.
fn is_one_too_many(scene: &Scene, receive: Pending, sender: Rank) -> bool {
    let (scopes, tag) = (&scene.model.scopes, receive.operation.tag);
    let Some(scope) = scene.scope(receive).filter(|_| receive.operation.kind == OperationKind::Receive) else {
        return false;
    };
    let others: Vec<Rank> = scopes.get(scope).ranks().filter(|&rank| rank != receive.rank).collect();
    let is_in_exchange =
        |&rank: &Rank| scene.holding_up(rank).iter().any(|pending| pending.operation.kind != OperationKind::Collective);
    if tag == record::ANY_TAG || others.len() < 2 || others.iter().any(is_in_exchange) {
        return false;
    }
    let (mut has_sent_before, mut awaited_count, mut counts) = (false, 0, Vec::new());
    for (rank, process) in scene.known(&others) {
        let Some(member) = scopes.member_of(rank, scope) else { continue };
        let channels = process.recording.channels.iter();
        for channel in channels.filter(|channel| channel.flow == Flow::Sent && channel.scope == member.view.id) {
            let is_awaited = rank == sender && scopes.peer(member, channel.peer) == Some(receive.rank);
            has_sent_before |= is_awaited;
            if (channel.tag..=channel.highest_tag.max(channel.tag)).contains(&tag) {
                counts.push(channel.count);
                awaited_count += if is_awaited { channel.count } else { 0 };
            }
        }
    }
    // The sender alone is no majority.
    has_sent_before && counts.len() != 1 && counts.iter().all(|&count| count == awaited_count)
}

/// The senders from which a wildcard has received less than from the others, unless they are most.
fn laggards(case: &Case, receive: Pending, senders: &[Rank]) -> Option<Vec<Rank>> {
    let (scopes, operation) = (&case.scene.model.scopes, receive.operation);
    let member = scopes.member(receive.rank, operation.scope)?;
    let mut counts = FxHashMap::<Rank, u64>::default();
    for channel in receive
        .process
        .recording
        .channels
        .iter()
        .filter(|channel| channel.flow == Flow::Received && channel.scope == operation.scope)
    {
        if operation.tag == record::ANY_TAG || (channel.tag..=channel.highest_tag).contains(&operation.tag) {
            let count = counts.entry(scopes.peer(member, channel.peer)?).or_default();
            *count = count.saturating_add(channel.count);
        }
    }
    let count = |rank: &Rank| counts.get(rank).copied().unwrap_or(0);
    let most = senders.iter().map(count).max()?;
    let behind: Vec<Rank> = senders.iter().copied().filter(|rank| count(rank) < most).collect();
    (!behind.is_empty() && 2 * behind.len() <= senders.len()).then_some(behind)
}

/// A rank that holds a lock across a wait for something else.
fn by_lock(case: &Case) -> Option<Vec<Rank>> {
    let locks: Vec<Pending> = case.reasons.iter().flatten().copied().filter(|&pending| is_lock(pending)).collect();
    let needs = locks.iter().filter_map(|&lock| case.scene.prospect(lock).possible.as_ref());
    let needs: rustc_hash::FxHashSet<&Need> = needs.collect();
    let lockers = words::ranks(&locks.iter().map(|lock| lock.rank).collect::<Vec<_>>());
    let holders = needs.into_iter().flat_map(|need| case.scene.model.ranks(need));
    let culprits: Vec<Rank> = holders.copied().filter(|holder| lockers.binary_search(holder).is_err()).collect();
    (!culprits.is_empty()).then_some(culprits)
}

fn by_majority(case: &Case) -> Vec<Rank> {
    let (scene, stuck) = (case.scene, case.stuck);
    if !stuck.finished.is_empty() {
        // The members that have made the call need not all be waiting in it.
        let members = case
            .reasons
            .first()
            .and_then(|group| scene.scope(group[0]))
            .map(|scope| scene.model.scopes.get(scope).ranks().count());
        let are_most = 2 * stuck.finished.len() > members.unwrap_or(0).max(stuck.finished.len() + stuck.core.len());
        return if are_most { stuck.core.clone() } else { stuck.finished.clone() };
    }
    let calls = |&rank: &Rank| {
        let first = stuck.reasons(scene.model, rank).first().and_then(|&index| scene.pending(rank, index));
        // Rows of a grid have a communicator each, but make them at one line.
        let origin = |pending: Pending| {
            let member = scene.model.scopes.member(rank, pending.operation.scope)?;
            Some(model::site_key(pending.process, member.view.created_at))
        };
        first.map(|pending| (model::site_key(pending.process, pending.operation.site), origin(pending)))
    };
    let mut sides = groups([stuck.core.as_slice(), &stuck.bystanders].concat(), calls);
    sides.sort_by_key(Vec::len);
    let odd: Vec<Rank> = match sides.as_slice() {
        [rest @ .., largest] if rest.iter().map(Vec::len).sum::<usize>() < largest.len() => rest.concat(),
        _ => Vec::new(),
    };
    let odd: Vec<Rank> = odd.into_iter().filter(|rank| stuck.core.binary_search(rank).is_ok()).collect();
    if odd.is_empty() { stuck.core.clone() } else { odd }
}
