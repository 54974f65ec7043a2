use finding::{Finding, Severity};
use record::Module;
use record::races::{AccessKind, Race};

use super::accesses::Side;
use super::memory::Memory;
use super::{Told, accesses, moved};
use crate::codes::Explanation;
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "buffer-race",
    title: "the program uses memory that an MPI operation still has",
    text: "\
From the call that begins a nonblocking or one-sided operation until its completion, MPI may touch the buffer at any
moment. The program must not write what MPI reads, nor read or write what MPI writes, in any thread.

    MPI_Irecv(in, n, MPI_DOUBLE, left, 0, comm, &request);
    MPI_Send(out, n, MPI_DOUBLE, right, 0, comm);
    sum = in[0];                                     /* the message may not be there yet */
    MPI_Wait(&request, MPI_STATUS_IGNORE);

Move the access behind the wait, flush, unlock or fence that completes the operation, or use a second buffer.
If another thread completes it, that thread must also tell this one, as a barrier does. The same holds for window
memory that another rank's `MPI_Put`, `MPI_Get` or `MPI_Accumulate` reaches in the same epoch.",
};

pub(super) fn tell(scene: &Scene, race: &Race, modules: &[Module]) -> Option<Told> {
    let mut sides = accesses::sides(scene, race, modules);
    let memory = Memory::of_race(scene, &race.home, modules, &mut sides);
    let statements = moved::places(scene, &sides, &memory.statements);
    let [Side { access: own, place: own_place, .. }, Side { access: mpis, place: mut mpis_place, .. }] = sides;
    let procedure = procedure(scene, &mpis_place);
    let verb = |access| if accesses::changes(access) { "write" } else { "read" };
    let deed = match own.kind {
        AccessKind::Free => "freed",
        _ if accesses::changes(own) => "written",
        _ => "read",
    };
    let operation = procedure.as_deref().unwrap_or("an MPI operation");
    let name = memory.name.as_deref().unwrap_or("a buffer");
    let message = format!("{name} is {deed} while {operation} may still {} it", verb(mpis));
    mpis_place.callee = procedure.unwrap_or_default();
    let notes = vec!["likely fix: complete the operation first, or use a second buffer".into()];
    let severity = if race.doubt.is_some() { Severity::Warning } else { Severity::Error };
    let knowledge = u8::from(memory.is_known());
    let places = [own_place, mpis_place].into_iter().chain(memory.origin).collect();
    Some(Told {
        finding: Finding { places, notes, ..EXPLANATION.finding(severity, &[], message) },
        knowledge,
        variables: memory.variable.into_iter().collect(),
        statements,
    })
}

/// That of the call site which the probe has recorded at this place.
fn procedure(scene: &Scene, place: &finding::Place) -> Option<String> {
    let wanted = place.path.first()?;
    let mut keys = rustc_hash::FxHashSet::default();
    let sites =
        scene.job.processes().flat_map(|process| (0..process.code.sites.len() as u32).map(move |site| (process, site)));
    let (process, site) =
        sites.filter(|&(process, site)| keys.insert(model::site_key(process, site))).find(|&(process, site)| {
            scene.position(process, site).is_some_and(|at| (&at.module, at.address) == (&wanted.module, wanted.address))
        })?;
    Some(model::procedure(process, site).to_owned())
}
