//! Fatal MPI errors: the library ends the rank inside the call, and only the arguments tell why.

use model::{Message, Model, Rank, Stance};
use record::{INVALID, Operation, OperationKind, Process, ScopeKind, Thread, UNKNOWN_BYTES, Wait};

/// What the library must have rejected in the call that a rank was in.
pub enum Mistake<'m> {
    /// Which argument.
    Invalid(&'static str),
    /// A receive, and its message.
    Truncation(u32, &'m Message),
    /// The recording shows no bad argument, but the rank went in a call that takes no time, on its first use.
    Unknown,
}

pub fn mistake<'m>(model: &'m Model, rank: Rank) -> Option<Mistake<'m>> {
    let process = model.job.process(rank)?;
    let recording = &process.recording;
    let call = recording.threads.iter().find(|thread| thread.wait != Wait::Outside)?;
    let procedure = model::procedure(process, call.site).to_lowercase();
    let entries = if procedure.contains("sendrecv") { 2 } else { 1 };
    let mut logged = recording.history.iter().rev().take(entries).filter(|logged| logged.site == call.site);
    let invalid = logged.find_map(|logged| {
        let is_window = model.scopes.member(rank, logged.scope).is_some_and(|of| of.view.kind == ScopeKind::Window);
        let is_root = !is_window && !["send", "recv", "probe"].iter().any(|part| procedure.contains(part));
        let arguments = [(logged.peer, if is_root { "root" } else { "rank" }), (logged.tag, "tag")];
        arguments.into_iter().find(|&(value, _)| value == INVALID).map(|(_, name)| Mistake::Invalid(name))
    });
    let truncation = |index: u32| {
        let receive = recording.operations.get(index as usize).filter(|it| it.kind == OperationKind::Receive)?;
        let message = &model.traffic.messages[model.prospect(rank, index).message?.0 as usize];
        // Only the latest message's size is kept.
        let is_too_long = message.count == 1 && message.bytes != UNKNOWN_BYTES && message.bytes > receive.bytes;
        is_too_long.then_some(Mistake::Truncation(index, message))
    };
    let stance = if call.wait == Wait::Poll { Stance::Polling } else { Stance::Blocked };
    let unknown =
        || (process.ending.is_none() && is_first_brief_call(model, rank, process, call)).then_some(Mistake::Unknown);
    invalid.or_else(|| model::awaited_by(process, stance).into_iter().find_map(truncation)).or_else(unknown)
}

/// A kill from outside hardly ever hits such a call, while a bad argument mostly fails at once.
fn is_first_brief_call(model: &Model, rank: Rank, process: &Process, call: &Thread) -> bool {
    let recording = &process.recording;
    let is_brief = |operation: &Operation| {
        // A negative count or an invalid datatype gives no size.
        let is_small = operation.bytes <= model::SURELY_BUFFERED_BYTES || operation.bytes == UNKNOWN_BYTES;
        operation.kind == OperationKind::Send && is_small || model.scopes.member(rank, operation.scope).is_none()
    };
    let mut awaited = call.awaited.iter().filter_map(|&index| recording.operations.get(index as usize));
    call.site as usize + 1 == process.code.sites.len()
        && recording.history.iter().filter(|logged| logged.site == call.site).count() <= 1
        && (call.wait == Wait::Local
            || call.wait == Wait::All && awaited.all(|operation| operation.site == call.site && is_brief(operation)))
}
