//! What the members of one collective call must agree on.

use record::NO_PEER;
use record::log::{Action, Amounts, Collective, IS_ROOT, Signature};
use rustc_hash::FxHashMap;

use super::collectives::Arrival;
use super::scope::Scope;
use super::signatures::Patterns;
use super::{Kind, Party};

/// One member's call.
#[derive(Clone, Copy)]
struct Voice<'a> {
    place: u32,
    party: &'a Party,
    call: &'a Collective,
}

type Disagreement<'a> = (Kind, [&'a Party; 2]);

/// A member that differs, and one of the majority.
fn odd_one<'a, T: Eq + std::hash::Hash>(
    voices: &[Voice<'a>],
    value: impl Fn(&Voice<'a>) -> T,
) -> Option<[&'a Party; 2]> {
    let first = value(voices.first()?);
    voices.iter().find(|voice| value(voice) != first)?;
    let mut counts = FxHashMap::<T, usize>::default();
    voices.iter().for_each(|voice| *counts.entry(value(voice)).or_default() += 1);
    let usual = voices.iter().max_by_key(|voice| (counts[&value(voice)], std::cmp::Reverse(voice.place)))?;
    let odd = voices.iter().filter(|voice| value(voice) != value(usual)).min_by_key(|voice| voice.place)?;
    Some([odd.party, usual.party])
}

pub fn check<'a>(scope: &Scope, arrivals: &'a [Arrival], patterns: &Patterns) -> Option<Disagreement<'a>> {
    let voice = |arrival: &'a Arrival| match arrival.party.action() {
        Action::Collective { call, .. } => Some(Voice { place: arrival.place, party: &arrival.party, call }),
        _ => None,
    };
    let mut voices: Vec<Voice> = arrivals.iter().filter_map(voice).collect();
    voices.sort_unstable_by_key(|voice| voice.place);
    if let Some(parties) = odd_one(&voices, |voice| &voice.call.procedure) {
        return Some((Kind::Procedures, parties));
    }
    let (first, second): (Vec<Voice>, Vec<Voice>) = voices.iter().partition(|voice| scope.group_of(voice.place) == 0);
    let groups = [first.as_slice(), &second];
    let pairs = if scope.is_inter() {
        vec![(groups[0], groups[1]), (groups[1], groups[0])]
    } else {
        vec![(groups[0], groups[0])]
    };
    let roots = pairs.iter().find_map(|&(own, other)| {
        if scope.is_inter() { roots_across(scope, own, other) } else { odd_one(own, |voice| voice.call.root) }
    });
    (roots.map(|parties| (Kind::Roots, parties)))
        .or_else(|| groups.iter().find_map(|group| terms(group)))
        .or_else(|| pairs.iter().find_map(|&(senders, receivers)| amounts(scope, senders, receivers, patterns)))
}

/// One group names a rank of the other, which alone passes `MPI_ROOT`.
fn roots_across<'a>(scope: &Scope, own: &[Voice<'a>], other: &[Voice<'a>]) -> Option<[&'a Party; 2]> {
    odd_one(own, |voice| voice.call.root.max(-1)).or_else(|| {
        let naming = own.first()?;
        let expected =
            |voice: &Voice| if scope.number(voice.place) as i32 == naming.call.root { IS_ROOT } else { NO_PEER };
        let is_wrong = |voice: &&Voice| match naming.call.root {
            0.. => voice.call.root != expected(voice),
            root => root == IS_ROOT && voice.call.root < 0,
        };
        other.iter().find(is_wrong).map(|wrong| [wrong.party, naming.party])
    })
}

fn terms<'a>(voices: &[Voice<'a>]) -> Option<Disagreement<'a>> {
    voices.first()?.call.terms.iter().find_map(|(name, _)| {
        let value =
            |voice: &Voice<'a>| voice.call.terms.iter().find(|(other, _)| other == name).map(|(_, value)| value);
        let stating: Vec<Voice> = voices.iter().copied().filter(|voice| value(voice).is_some()).collect();
        Some((Kind::Term(name.clone()), odd_one(&stating, value)?))
    })
}

fn toward(amounts: &Amounts, peer: u32) -> Option<Signature> {
    match amounts {
        Amounts::Each(data) => Some(*data),
        Amounts::PerPeer(data) => data.get(peer as usize).copied(),
        Amounts::None | Amounts::Neighbours(_) => None,
    }
}

fn amounts<'a>(
    scope: &Scope,
    senders: &[Voice<'a>],
    receivers: &[Voice<'a>],
    patterns: &Patterns,
) -> Option<Disagreement<'a>> {
    let senders: Vec<&Voice> = senders.iter().filter(|voice| voice.call.sends != Amounts::None).collect();
    let receivers: Vec<&Voice> = receivers.iter().filter(|voice| voice.call.receives != Amounts::None).collect();
    let compare = |sender: &Voice<'a>, receiver: &Voice<'a>, sent, expected| {
        Some((
            Kind::Amounts { clash: patterns.exchange(sent, expected)?, sent, expected },
            [receiver.party, sender.party],
        ))
    };
    let pair = |sender: &Voice<'a>, receiver: &Voice<'a>| {
        let sent = toward(&sender.call.sends, scope.number(receiver.place))?;
        compare(sender, receiver, sent, toward(&receiver.call.receives, scope.number(sender.place))?)
    };
    let (&first_sender, &first_receiver) = (senders.first()?, receivers.first()?);
    if matches!(first_sender.call.sends, Amounts::Neighbours(_)) {
        let by_place: FxHashMap<u32, &Voice> = receivers.iter().map(|&voice| (voice.place, voice)).collect();
        return senders.iter().find_map(|&sender| {
            edges(&sender.call.sends).iter().find_map(|&(peer, _)| {
                let receiver = *by_place.get(&peer)?;
                let (sent, expected) =
                    (between(&sender.call.sends, peer), between(&receiver.call.receives, sender.place));
                sent.into_iter().zip(expected).find_map(|(sent, expected)| compare(sender, receiver, sent, expected))
            })
        });
    }
    let is_uniform = |amounts: &Amounts| matches!(amounts, Amounts::Each(_));
    if senders.iter().all(|voice| is_uniform(&voice.call.sends))
        && receivers.iter().all(|voice| is_uniform(&voice.call.receives))
    {
        let mut pairs = receivers
            .iter()
            .map(|&receiver| (first_sender, receiver))
            .chain(senders.iter().map(|&sender| (sender, first_receiver)));
        return pairs.find_map(|(sender, receiver)| pair(sender, receiver));
    }
    senders.iter().find_map(|sender| receivers.iter().find_map(|receiver| pair(sender, receiver)))
}

fn edges(amounts: &Amounts) -> &[(u32, Signature)] {
    if let Amounts::Neighbours(edges) = amounts { edges } else { &[] }
}

/// Libraries differ in how they pair two edges between the same ranks, so any order will do.
fn between(amounts: &Amounts, peer: u32) -> Vec<Signature> {
    let mut data: Vec<Signature> = edges(amounts).iter().filter(|edge| edge.0 == peer).map(|edge| edge.1).collect();
    data.sort_by_key(|data| (data.bytes, data.pattern));
    data
}
