use finding::{Severity, Verdict, VerdictKind, counted};
use model::Rank;
use record::{Family, OperationKind};

use super::{Explanation, MOST_GROUPS, Story, asides, likely};
use crate::scene::{Pending, Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "lost-message",
    title: "a message was sent and its receive posted, yet it does not arrive",
    text: "\
The send and the receive agree in communicator, ranks and tag, both ranks are inside MPI, and the standard
requires the transfer to complete. It has not for the whole stall limit. Stacks alone would look like a
deadlock in the program; the message counts show that its calls match.

The likely causes are a bug in the library or its transport, a failing network, or memory that the program
has overwritten inside the library. Try another transport, as the report suggests, or another MPI. If the hang
goes away, report it to the library's maintainers. A very large message on a slow network can also take
this long: then raise `--stall`. With `--pvar queues`, the report adds what the library's own queues hold.

Messages with one envelope arrive in order, so when one is lost the later ones move up. The send that is named
is the last of them, and the one that was lost may be earlier.",
};

/// The verdict on a library that does not complete matching calls.
pub(super) fn verdict(scene: &Scene, culprits: &[Rank], parties: &[Rank]) -> Verdict {
    let identity = scene.known(culprits).next().map(|(_, process)| &process.identity);
    let library = identity.map(|identity| identity.library.clone()).unwrap_or_default();
    let is_local =
        scene.known(parties).all(|(_, process)| identity.is_some_and(|first| first.host == process.identity.host));
    let transport = match (is_local, library.fabric.as_str()) {
        (true, _) => "shared memory",
        (false, "") => "between nodes",
        (false, fabric) => fabric,
    };
    let setting = match (library.family, library.fabric.as_str()) {
        (Family::OpenMpi, _) => "`--mca pml ob1 --mca btl self,tcp`",
        (Family::Intel, _) => "`I_MPI_FABRICS=ofi FI_PROVIDER=tcp`",
        (_, "ucx") => "`MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,tcp`",
        _ => "`MPIR_CVAR_NOLOCAL=1 FI_PROVIDER=tcp`",
    };
    let summary = format!("likely the MPI library ({}, {transport}), not your program: its calls match", library.name);
    likely(VerdictKind::Library, culprits, summary, format!("try another transport with {setting}, or another MPI"))
}

/// `None` if no message is among what these ranks wait for.
pub(super) fn tell(scene: &Scene, stalled: &[Rank]) -> Option<Story> {
    let is_receive = |pending: &Pending| {
        matches!(pending.operation.kind, OperationKind::Receive | OperationKind::Probe | OperationKind::ClaimedReceive)
    };
    let mut transfers: Vec<Pending> = stalled.iter().flat_map(|&rank| scene.holding_up(rank)).collect();
    transfers.retain(|pending| is_receive(pending) || model::is_send(pending.operation));
    if transfers.iter().any(is_receive) {
        transfers.retain(is_receive);
    }
    let first = *transfers.first()?;
    let message_of =
        |pending| scene.prospect(pending).message.map(|(index, _)| &scene.model.traffic.messages[index as usize]);
    let partner = |pending| {
        if is_receive(&pending) { message_of(pending).map(|message| message.source) } else { None }
            .or(scene.peer(pending))
    };
    let culprits: Vec<Rank> = transfers.iter().map(|pending| pending.rank).collect();
    let own: Vec<Rank> =
        transfers.iter().filter(|pending| pending.rank == first.rank).filter_map(|&pending| partner(pending)).collect();
    let parties: Vec<Rank> =
        transfers.iter().filter_map(|&pending| partner(pending)).chain(culprits.iter().copied()).collect();

    let waited = format!("rank {} has waited {}", first.rank, scene.waited(&[first.rank]));
    let message = match is_receive(&first) {
        true => format!("{waited} for a message that {} sent", words::subject(&own, "has", "have")),
        false => format!("{waited} for a send whose receive {} posted", words::subject(&own, "has", "have")),
    };
    let mut finding = EXPLANATION.finding(Severity::Warning, &parties, message);
    for &pending in transfers.iter().take(MOST_GROUPS) {
        let label = format!("{}: never completed", scene.describe(pending));
        finding.places.push(scene.place([pending.rank], pending.process, pending.operation.site, label));
        let Some(message) = message_of(pending).filter(|_| is_receive(&pending)) else { continue };
        let Some((sender, site)) = scene.job.process(message.source).zip(message.site) else { continue };
        let is_open = scene
            .all_pending(message.source)
            .any(|send| model::is_send(send.operation) && message_of(send) == Some(message));
        let number = message.sent.map(|sent| format!(" {sent}")).unwrap_or_default();
        let size = words::bytes(message.bytes).map(|size| format!(", {size}")).unwrap_or_default();
        let label = format!(
            "send{number} to rank {}{size}: {}",
            message.destination,
            if is_open { "begun" } else { "completed" }
        );
        finding.places.push(scene.place([message.source], sender, site, label));
    }
    if own.len() > 1 {
        finding.notes.push(format!(
            "rank {} waits for {} at once, and not all need be lost",
            first.rank,
            counted(own.len() as u64, "message")
        ));
    }
    let waiting: Vec<Rank> = scene.job.all_ranks().filter(|&rank| !scene.holding_up(rank).is_empty()).collect();
    finding.places.extend(asides(scene, &waiting));
    Some(Story { finding, verdict: verdict(scene, &culprits, &parties) })
}
