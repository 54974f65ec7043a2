//! The last calls of a rank, which every run keeps. They name no requests and no wildcard's match.

use record::Process;

use crate::births::Births;
use crate::{Action, Call, History, Kind, Operation, Rank, Request, Role};

pub fn reaches_start(process: &Process) -> bool {
    let is_start = |call: &record::Call| model::procedure(process, call.site).starts_with("MPI_Init");
    process.recording.history.first().is_none_or(is_start)
}

pub fn calls(history: &History, rank: Rank) -> Vec<Call> {
    let Some(process) = history.job.process(rank) else { return Vec::new() };
    let (mut births, mut calls) = (Births::new(history, rank), Vec::new());
    let mut entries = process.recording.history.iter();
    while let Some(entry) = entries.next() {
        let site = history.site(rank, entry.site);
        let procedure = history.procedure(site);
        let operation = |role, &record::Call { scope, peer, tag, bytes, .. }| Operation {
            peer,
            tag,
            bytes,
            request: procedure.unnamed_request(),
            ..Operation::new(role, history.seat(rank, scope))
        };
        let first = operation(procedure.role(), entry);
        let action = match procedure.kind {
            Kind::Immaterial => continue,
            Kind::Wait | Kind::Test | Kind::FreeRequest => Action::End(Vec::new()),
            Kind::FreeCommunicator => Action::Free(first.seat),
            Kind::Constructor => {
                let made = births.next(site, first.seat);
                Action::Create(first, made)
            }
            Kind::Exchange => match entries.next().map(|entry| operation(Role::Receive, entry)) {
                Some(second) if second.request == Request::Blocking => Action::Exchange(first, second),
                Some(second) => {
                    calls.push(Call { site, action: Action::Begin(first) });
                    Action::Begin(second)
                }
                None => Action::Begin(first),
            },
            _ => Action::Begin(first),
        };
        calls.push(Call { site, action });
    }
    calls
}
