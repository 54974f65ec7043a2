//! What MPI_T's procedures are given and what they do, as arguments of `usage::intercept`.

use mpi_api::{Direction, Procedure};

/// `None` for a procedure that has nothing to do with variables' indices, handles and values.
pub fn arguments(procedure: &Procedure) -> Option<String> {
    let name = procedure.name.strip_prefix("MPI_T_")?;
    let effect = match name {
        "init_thread" => "Opens(provided)",
        "finalize" => "Closes",
        "cvar_get_index" => "FindsControl(cvar_index)",
        "pvar_get_index" => "FindsPerformance(pvar_index)",
        "cvar_get_info" => "Describes(Thing::ControlIndex(cvar_index))",
        "pvar_get_info" => "Describes(Thing::PerformanceIndex(pvar_index))",
        "cvar_handle_alloc" => "MakesControlHandle(cvar_index, handle)",
        "pvar_handle_alloc" => "MakesPerformanceHandle(handle)",
        "pvar_session_create" => "MakesSession(pe_session)",
        "cvar_write" => "Writes(handle)",
        _ => "None",
    };
    let given = procedure.parameters.iter().filter_map(|parameter| {
        let thing = match parameter.meaning {
            "CVAR_INDEX_SPECIAL" => "ControlIndex",
            "PVAR_INDEX" if name == "pvar_handle_alloc" => "PerformanceIndex",
            "CVAR" => "ControlHandle",
            "PVAR" => "PerformanceHandle",
            "PVAR_SESSION" => "Session",
            _ => return None,
        };
        match parameter.direction {
            Direction::In => Some(format!("Thing::{thing}({})", parameter.name)),
            Direction::InOut => Some(format!("Thing::{thing}(usage::behind({}))", parameter.name)),
            Direction::Out => None,
        }
    });
    let given: Vec<String> = given.collect();
    (effect != "None" || !given.is_empty()).then(|| format!("&[{}], usage::Effect::{effect}", given.join(", ")))
}
