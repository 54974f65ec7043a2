use finding::{Place, counted};
use model::{Disagreement, Divergence, Side};

use super::{Case, Wording};
use crate::codes::Explanation;
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "collective-mismatch",
    title: "members of a communicator made different collective calls",
    text: "\
All members must make the same collective calls in the same order, with the same root and amount of data. MPI
pairs them by their order alone. So when one rank skips a call, its later calls pair with the wrong ones, give
wrong results, and the job hangs only much later.

    if (cells > 0)                                                    /* a rank without cells skips it */
        MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Barrier(comm);

The report shows the *first* call at which the members went different ways, numbered from 1 in each
communicator. That is exact within a rank's last 4096 collective calls. Before those it is a range, with the
line that one side has called less often.

Members may make one call from different lines, which is legal. Differing lines count only when the job hangs
and the sequences agree again once one of them is shifted.",
};

fn procedure<'a>(scene: &Scene<'_, 'a>, side: &Side) -> &'a str {
    let process = scene.known(&side.ranks).next().map(|(_, process)| process);
    process.zip(side.site).map_or("another call", |(process, site)| model::procedure(process, site))
}

fn is_exact(divergence: &Divergence) -> bool {
    divergence.ordinals.start() == divergence.ordinals.end()
}

pub(super) fn wording(case: &Case) -> Option<Wording> {
    let (scene, divergence) = (case.scene, case.divergence.as_ref()?);
    let [most, odd] = &divergence.sides;
    let (odd_ranks, most_ranks) = (words::ranks(&odd.ranks), words::ranks(&most.ranks));
    let (called, scope) = (procedure(scene, odd), scene.scope_name(divergence.scope));
    let (message, next) = match divergence.disagreement {
        _ if !is_exact(divergence) => (
            format!("{odd_ranks} fell out of step with {most_ranks} in the collective calls on {scope}"),
            "find the branch that lets one side skip a collective call",
        ),
        Disagreement::Procedure => (
            format!("{odd_ranks} called {called} where {most_ranks} called {}, on {scope}", procedure(scene, most)),
            "make all members call the same collectives in the same order",
        ),
        Disagreement::Root => (
            format!(
                "{odd_ranks} passed root {} to {called} where {most_ranks} passed root {}, on {scope}",
                odd.root, most.root
            ),
            "pass the same root on every member",
        ),
        Disagreement::Size => (
            format!(
                "{odd_ranks} passed {} to {called} where {most_ranks} passed {}, on {scope}",
                counted(odd.bytes, "byte"),
                most.bytes
            ),
            "pass matching counts and datatypes on every member",
        ),
        Disagreement::Site => (
            format!(
                "{odd_ranks} fell out of step with {most_ranks} at collective call {} on {scope}",
                divergence.ordinals.start()
            ),
            "find the branch that lets one side skip a collective call",
        ),
    };
    Some(Wording { explanation: EXPLANATION, message, next: next.into() })
}

pub(super) fn places(scene: &Scene, divergence: &Divergence) -> Vec<Place> {
    let place = |side: &Side| {
        let call = format!("collective call {}", divergence.ordinals.start());
        let label = match divergence.disagreement {
            _ if !is_exact(divergence) => format!("called {}", counted(side.calls_from_site, "time")),
            Disagreement::Root => format!("{call}, root {}", side.root),
            Disagreement::Size => format!("{call}, {}", counted(side.bytes, "byte")),
            _ => format!("{call}, the first that differs"),
        };
        Some(scene.place(side.ranks.iter().copied(), scene.known(&side.ranks).next()?.1, side.site?, label))
    };
    divergence.sides.iter().rev().filter_map(place).collect()
}

pub(super) fn note(scene: &Scene, divergence: &Divergence) -> Option<String> {
    let calls =
        |side: &Side| Some(scene.model.scopes.member_of(*side.ranks.first()?, divergence.scope)?.view.collectives);
    let [most, odd] = &divergence.sides;
    let totals = format!(
        "{} made {} collective calls on it, {} made {}",
        words::ranks(&odd.ranks),
        calls(odd)?,
        words::ranks(&most.ranks),
        calls(most)?
    );
    if is_exact(divergence) {
        return (calls(odd) != calls(most)).then_some(totals);
    }
    Some(format!(
        "they first differ between calls {} and {}, before the kept history; {totals}",
        divergence.ordinals.start(),
        divergence.ordinals.end()
    ))
}
