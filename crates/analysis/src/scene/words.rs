//! Phrases for communicators, operations and calls. Ranks are always those of `MPI_COMM_WORLD`.

use std::time::Duration;

use finding::Ranks;
use model::{Member, Message, Rank, ScopeIndex};
use record::{ANY_SOURCE, ANY_TAG, Call, NO_PEER, OperationKind, Process, ScopeKind};

use super::{Pending, Scene};

pub fn ranks(ranks: &[Rank]) -> Ranks {
    ranks.iter().copied().collect()
}

/// "rank 1 waits", "ranks 0-2 wait".
pub fn subject(members: &[Rank], singular: &str, plural: &str) -> String {
    let members = ranks(members);
    format!("{members} {}", members.verb(singular, plural))
}

pub fn duration(time: Duration) -> String {
    finding::duration(time.as_secs_f64())
}

pub fn tag(tag: i32) -> String {
    match tag {
        ANY_TAG => "any tag".into(),
        0.. => format!("tag {tag}"),
        _ => "an invalid tag".into(),
    }
}

/// `None` if unknown, or from a negative count.
pub fn bytes(bytes: u64) -> Option<String> {
    i64::try_from(bytes).is_ok().then(|| finding::counted(bytes, "byte"))
}

pub fn signal(number: i32) -> String {
    finding::signal_name(number)
}

fn listed(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Scene<'_, '_> {
    pub fn scope_name(&self, scope: ScopeIndex) -> String {
        let (rank, view) = self.model.scopes.get(scope).sample;
        view.title(|| Some(self.position(self.job.process(rank)?, view.created_at)?.to_string()))
    }

    pub fn peer_name(&self, member: Option<Member>, peer: i32) -> String {
        match (peer, member.and_then(|member| self.model.scopes.peer(member, peer))) {
            (ANY_SOURCE, _) => "any rank".into(),
            (NO_PEER, _) => "MPI_PROC_NULL".into(),
            (..0, _) => "an invalid rank".into(),
            (_, Some(rank)) if rank as i32 == peer => format!("rank {rank}"),
            (_, Some(rank)) => format!("rank {rank} (passed as {peer})"),
            (_, None) => format!("its peer {peer}"),
        }
    }

    fn on(&self, member: Option<Member>) -> Option<String> {
        member.map(|member| format!("on {}", self.scope_name(member.scope)))
    }

    /// Such as "receive 20 from rank 2, tag 0, on MPI_COMM_WORLD".
    pub fn describe(&self, pending: Pending) -> String {
        use OperationKind::*;
        let Pending { rank, process, operation, .. } = pending;
        let member = self.model.scopes.member(rank, operation.scope);
        let (peer, on) = (self.peer_name(member, operation.peer), self.on(member));
        let is_window = member.is_some_and(|member| member.view.kind == ScopeKind::Window);
        let envelope = Some(tag(operation.tag));
        let numbered = |noun: &str, number: Option<u64>| {
            number.filter(|&number| number > 1).map_or(noun.to_owned(), |number| format!("{noun} {number}"))
        };
        match operation.kind {
            Opaque => format!("a request of {}", model::procedure(process, operation.site)),
            Collective => {
                let root = (operation.peer >= 0).then(|| format!("root {}", peer.trim_start_matches("rank ")));
                listed([Some(format!("collective call {} {}", operation.ordinal, on.unwrap_or_default())), root])
            }
            SharedLock | ExclusiveLock => {
                let kind = if operation.kind == SharedLock { "shared" } else { "exclusive" };
                let target = if operation.peer == ANY_SOURCE { "all ranks" } else { &peer };
                listed([Some(format!("{kind} lock of {target}")), on])
            }
            AwaitPost => listed([Some(format!("access that needs MPI_Win_post from {peer}")), on]),
            Receive if is_window => listed([Some(format!("exposure that needs MPI_Win_complete from {peer}")), on]),
            Probe => listed([Some(format!("probe for a message from {peer}")), envelope, on]),
            Receive | ClaimedReceive | PartitionedReceive => {
                let number = self.prospect(pending).message.and_then(|(index, ahead)| {
                    let message = &self.model.traffic.messages[index as usize];
                    Some(message.sent?.checked_sub(message.count)? + ahead + 1)
                });
                listed([Some(format!("{} from {peer}", numbered("receive", number))), envelope, on])
            }
            PartitionedSend => {
                let unready = format!("{} of {} partitions not ready", operation.ordinal, operation.round);
                listed([Some(format!("send to {peer}")), envelope, on, (operation.ordinal > 0).then_some(unready)])
            }
            Send | SynchronousSend | BufferedSend => {
                let noun = numbered(
                    if operation.kind == SynchronousSend { "synchronous send" } else { "send" },
                    Some(operation.ordinal),
                );
                listed([Some(format!("{noun} to {peer}")), envelope, bytes(operation.bytes), on])
            }
        }
    }

    /// Such as "sent to rank 3, tag 0, 8 bytes, on MPI_COMM_WORLD".
    pub fn describe_message(&self, message: &Message, count: u64) -> String {
        let what = if count == 1 { "sent".into() } else { format!("{count} messages sent") };
        let on = format!("on {}", self.scope_name(message.scope));
        listed([
            Some(format!("{what} to rank {}", message.destination)),
            message.tag.map(tag),
            bytes(message.bytes),
            Some(on),
        ])
    }

    /// Such as "MPI_Isend to rank 3, tag 0, 8 bytes". The history does not say which way a message went.
    pub(super) fn describe_call(&self, rank: Rank, process: &Process, call: &Call, receives: bool) -> String {
        let procedure = model::procedure(process, call.site);
        let member = self.model.scopes.member(rank, call.scope);
        let on = self.on(member.filter(|member| member.view.kind != ScopeKind::World));
        let (peer, lower) = (self.peer_name(member, call.peer), procedure.to_lowercase());
        let is_message =
            ["send", "recv", "probe", "start"].iter().any(|part| lower.contains(part)) && !lower.contains("_win_");
        match call.peer {
            _ if call.scope == record::NO_SCOPE => procedure.into(),
            _ if is_message => {
                let way = if receives {
                    "from"
                } else if lower.contains("start") {
                    "with"
                } else {
                    "to"
                };
                let size = bytes(call.bytes).filter(|_| !lower.contains("probe"));
                listed([Some(format!("{procedure} {way} {peer}")), Some(tag(call.tag)), size, on])
            }
            ..0 => listed([Some(procedure.into()), bytes(call.bytes), on]),
            _ => {
                let role =
                    if member.is_some_and(|member| member.view.kind == ScopeKind::Window) { "target" } else { "root" };
                listed([
                    Some(procedure.into()),
                    Some(format!("{role} {}", peer.trim_start_matches("rank "))),
                    bytes(call.bytes),
                    on,
                ])
            }
        }
    }
}
