//! `collective-mismatch`, where the call logs show it.

use finding::counted;
use model::replay::{Kind, Party};
use record::log::{Action, Collective};

use super::{Wording, procedure, scope_name};
use crate::codes::stuck::collective_mismatch::EXPLANATION;
use crate::scene::Scene;

fn call(party: &Party) -> Option<&Collective> {
    if let Action::Collective { call, .. } = party.action() { Some(call) } else { None }
}

fn root(party: &Party) -> Option<String> {
    Some(match call(party)?.root {
        record::log::IS_ROOT => "MPI_ROOT".into(),
        record::NO_PEER => "MPI_PROC_NULL".into(),
        root => format!("root {root}"),
    })
}

pub(super) fn wording(scene: &Scene, kind: &Kind, odd: &Party, usual: &Party) -> Option<Wording> {
    let Action::Collective { scope, .. } = *odd.action() else { return None };
    let called = procedure(scene, odd);
    // Not a collective, though its result is of use only if all ask the same.
    let is_local = called.ends_with("_map");
    let on = if is_local { "the same communicator".into() } else { scope_name(scene, odd, scope) };
    let (one, other) = (odd.rank, usual.rank);
    let passed = |values: [String; 2]| {
        (
            format!("rank {one} passed {} to {called} where rank {other} passed {}, on {on}", values[0], values[1]),
            values,
        )
    };
    let (message, labels) = match kind {
        Kind::Procedures => {
            let message =
                format!("rank {one} called {called} where rank {other} called {}, on {on}", procedure(scene, usual));
            (message, ["the first call that differs", "the call that it is paired with"].map(String::from))
        }
        Kind::Roots => passed([root(odd)?, root(usual)?]),
        Kind::Term(name) => {
            let value =
                |party| call(party)?.terms.iter().find(|term| term.0 == *name).map(|term| format!("{name} {}", term.1));
            passed([value(odd)?, value(usual)?])
        }
        Kind::Amounts { sent, expected, .. } => {
            let (sent, expected) = (counted(sent.bytes, "byte"), counted(expected.bytes, "byte"));
            let message =
                format!("in {called} on {on}, rank {one} expects {expected} from rank {other}, which passes {sent}");
            (message, [format!("expects {expected}"), format!("passes {sent}")])
        }
        Kind::Absence => {
            let message = format!("rank {one} called {called} on {on}, and rank {other} finalized without it");
            (message, ["a collective call", "one collective call short"].map(String::from))
        }
        _ => return None,
    };
    Some(Wording { is_mild: is_local, ..Wording::new(EXPLANATION, message, labels) })
}
