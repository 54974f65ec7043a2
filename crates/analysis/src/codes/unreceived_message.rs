use finding::{Finding, Occasion, Severity, counted};
use model::{Message, Rank};
use record::Phase;

use super::{Explanation, MOST_GROUPS};
use crate::diagnosis::Cause;
use crate::scene::{Scene, groups};

pub const EXPLANATION: Explanation = Explanation {
    code: "unreceived-message",
    title: "a message was sent and never received",
    text: "\
The standard requires every message to be received before `MPI_Finalize`. One that is left over points at a
skipped receive, or at a tag, rank or communicator that differs from its receive's. It may also have shifted
later messages: each receive then gets the data of the step before. With a larger message, the send will hang.

It is an error under `check` and a warning under `run`, which keeps the job's exit status. In a hang report it is a
note, which lists the messages that no receive is waiting for.

mpiscope counts sends and receives, so it finds such a message however long ago it was sent. Of the messages
with one envelope, the line shown is that of the latest.",
};

/// The outstanding messages that no posted receive will take, each with how many of them.
pub(super) fn unclaimed<'m>(scene: &Scene<'m, '_>) -> Vec<(&'m Message, u64)> {
    let messages = &scene.model.traffic.messages;
    let mut left: Vec<u64> = messages.iter().map(|message| message.count).collect();
    for receive in scene.job.all_ranks().flat_map(|rank| scene.all_pending(rank)) {
        let Some((first, _)) = scene.prospect(receive).message.filter(|_| !model::is_send(receive.operation)) else {
            continue;
        };
        let (wanted, operation) = (&messages[first as usize], receive.operation);
        let fits = |message: &Message| {
            (operation.peer == record::ANY_SOURCE || message.source == wanted.source)
                && (operation.tag == record::ANY_TAG || message.tag == wanted.tag)
        };
        let candidates = (first as usize..messages.len()).take_while(|&index| {
            (messages[index].destination, messages[index].scope) == (wanted.destination, wanted.scope)
        });
        if let Some(index) = candidates.into_iter().find(|&index| left[index] > 0 && fits(&messages[index])) {
            left[index] -= 1;
        }
    }
    let is_sure = |message: &Message| {
        let is_whole = |rank| {
            scene.job.process(rank).is_some_and(|process| {
                !process.recording.torn && !process.recording.gaps.contains(&record::Gap::Stopped)
            })
        };
        let scope = scene.model.scopes.get(message.scope);
        scope.is_certain
            && scope.sample.1.kind != record::ScopeKind::Window
            && is_whole(message.source)
            && is_whole(message.destination)
    };
    messages.iter().zip(left).filter(|&(message, left)| left > 0 && is_sure(message)).collect()
}

pub(super) fn findings(scene: &Scene, cause: Option<&Cause>, checks: bool) -> Option<Finding> {
    let has_finished =
        |rank: Rank| scene.job.process(rank).is_some_and(|process| process.recording.phase >= Phase::Finalizing);
    let is_final = scene.occasion == Occasion::Ended && scene.job.all_ranks().all(has_finished);
    let mut messages = match cause {
        _ if is_final => unclaimed(scene),
        Some(Cause::Library(_) | Cause::InFinalize | Cause::Unexplained(_)) => unclaimed(scene),
        _ => return None,
    };
    messages.sort_by_key(|&(message, count)| (count, message.source));
    let (&(first, _), total) =
        (messages.first()?, messages.iter().fold(0, |sum, &(_, count)| count.saturating_add(sum)));
    let message = match total {
        1 => format!("rank {} has not received a message from rank {}", first.destination, first.source),
        _ => format!("{} were sent and not received", counted(total, "message")),
    };
    let ranks: Vec<Rank> = messages.iter().flat_map(|(message, _)| [message.source, message.destination]).collect();
    let severity = match (is_final, checks) {
        (true, true) => Severity::Error,
        (true, false) => Severity::Warning,
        (false, _) => Severity::Note,
    };
    let mut finding = EXPLANATION.finding(severity, &ranks, message);
    let sent = messages
        .iter()
        .filter_map(|&(message, count)| Some((message, count, scene.job.process(message.source)?, message.site?)));
    for group in groups(sent, |&(_, _, sender, site)| model::site_key(sender, site)).iter().take(MOST_GROUPS) {
        let (message, count, sender, site) = group[0];
        let more = if group.len() > 1 { format!(", and {} more like it", group.len() - 1) } else { String::new() };
        finding.places.push(scene.place(
            [message.source],
            sender,
            site,
            scene.describe_message(message, count) + &more,
        ));
    }
    if finding.places.is_empty() {
        finding.notes.push(format!("rank {}: {}", first.source, scene.describe_message(first, messages[0].1)));
    }
    finding.notes.extend(beyond_the_sketch(scene));
    Some(finding)
}

pub(super) fn beyond_the_sketch(scene: &Scene) -> Option<String> {
    let untagged = scene.model.traffic.messages.iter().filter(|message| message.tag.is_none());
    let count = untagged.fold(0, |sum, message| message.count.saturating_add(sum));
    let limit = record::sketch::CAPACITY;
    (count > 0).then(|| {
        format!(
            "mpiscope cannot know the tags of {}: it lists only about {limit} once tags stop repeating",
            counted(count, "outstanding message")
        )
    })
}
