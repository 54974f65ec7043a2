//! Writes the substitutes that stand between a wrapper and MPI while choices are recorded, swayed or repeated.

use std::fmt::Write;

use mpi_api::Procedure;

use crate::roles::{self, stem};
use crate::rust_parameters;

const ONE_SIDED: [&str; 13] = [
    "Put",
    "Get",
    "Accumulate",
    "Get_accumulate",
    "Fetch_and_op",
    "Compare_and_swap",
    "Win_fence",
    "Win_lock",
    "Win_lock_all",
    "Win_unlock",
    "Win_unlock_all",
    "Win_post",
    "Win_start",
];

pub fn substitutes(procedures: &[Procedure]) -> String {
    let (mut functions, mut arms) = (String::new(), String::new());
    for (index, procedure) in procedures.iter().enumerate() {
        let parameters: Vec<_> = procedure.parameters.iter().flat_map(rust_parameters).collect();
        let list = |item: fn(&(String, &str)) -> String| parameters.iter().map(item).collect::<Vec<_>>().join(", ");
        let (types, names) = (list(|(_, kind)| (*kind).into()), list(|(name, _)| name.clone()));
        let call = format!("transmute::<*const (), unsafe extern \"C-unwind\" fn({types}) -> i32>(next)({names})");
        let (choice, may_be_late) = (choice(procedure, &call), may_be_late(procedure));
        if choice.is_none() && !may_be_late {
            continue;
        }
        let _ = writeln!(arms, "{index} => (substitute_{index} as *const (), {}),", choice.is_some());
        let _ = writeln!(
            functions,
            "unsafe extern \"C-unwind\" fn substitute_{index}({declared}) -> i32 {{\n\
             let (at, next) = (Entry({entry}), beneath({index})); {late} {swap}\n\
             // SAFETY: the caller keeps MPI's rules for these arguments, and `next` has this signature.\n\
             unsafe {{ {body} }}\n}}",
            declared = list(|(name, kind)| format!("{name}: {kind}")),
            entry = 2 * index + 1,
            late = if may_be_late { "let _late = pace::delay(at);" } else { "" },
            swap = synchronisation(procedure, procedures).unwrap_or_default(),
            body = choice.unwrap_or(call),
        );
    }
    format!(
        "{functions}\n/// With whether it makes a choice.\n\
         pub fn of(index: usize) -> Option<(*const (), bool)> {{ Some(match index {{ {arms} _ => return None }}) }}"
    )
}

fn is_collective(procedure: &Procedure) -> bool {
    procedure.parameter("comm").is_some() && roles::collective(procedure).is_some()
}

fn may_be_late(procedure: &Procedure) -> bool {
    let name = stem(procedure);
    let is_message = ["dest", "source"].iter().any(|peer| procedure.parameter(peer).is_some())
        && ["tag", "sendtag"].iter().any(|tag| procedure.parameter(tag).is_some());
    is_message && procedure.parameter("flag").is_none()
        || is_collective(procedure)
        || ONE_SIDED.contains(&name)
        || ["Start", "Startall", "Wait", "Waitall", "Waitany", "Waitsome"].contains(&name)
}

/// A statement that makes the call wait for its peers. Only standard mode may; `MPI_Bsend` must stay local.
fn synchronisation(procedure: &Procedure, procedures: &[Procedure]) -> Option<String> {
    let (synchronous, kind) = match stem(procedure) {
        "Send" => ("Ssend", "Sends"),
        "Isend" => ("Issend", "NonblockingSends"),
        "Send_init" => ("Ssend_init", "NonblockingSends"),
        name => {
            let blocks = is_collective(procedure) && procedure.parameter("request").is_none();
            return (blocks && name != "Barrier").then(|| "pace::synchronise(at, comm);".into());
        }
    };
    let name = procedure.name.replace(stem(procedure), synchronous);
    let entry = 2 * procedures.iter().position(|other| other.name == name)? + 1;
    Some(format!("let next = pace::unbuffer(at, Kind::{kind}, Entry({entry})).unwrap_or(next);"))
}

/// The closures' parameters shadow the procedure's own in `call`.
fn choice(procedure: &Procedure, call: &str) -> Option<String> {
    let tag = if procedure.parameter("recvtag").is_some() { "tag: recvtag" } else { "tag" };
    let sought = format!("Sought {{ source, {tag}, comm }}");
    let flag = if procedure.parameter("flag").is_some() { "Some(flag)" } else { "None" };
    let (one, many) = ("Requests::new(request, 1, status)", "Requests::new(array_of_requests");
    let (all, with_status) = (format!("{many}, count, array_of_statuses)"), format!("|source, status| {call}"));
    Some(match stem(procedure) {
        "Recv" => format!("wildcards::receive(at, {sought}, Manner::Blocks, status, &{with_status})"),
        "Sendrecv" | "Sendrecv_replace" => {
            format!("wildcards::receive(at, {sought}, Manner::Sends, status, &{with_status})")
        }
        "Irecv" => format!("wildcards::post(at, {sought}, request, &|source| {call})"),
        "Probe" | "Iprobe" | "Mprobe" | "Improbe" => {
            format!("wildcards::probe(at, {sought}, {flag}, status, &{with_status})")
        }
        "Recv_init" | "Isendrecv" | "Isendrecv_replace" => format!("wildcards::pass(at, source); {call}"),
        "Request_get_status_any" | "Request_get_status_some" => format!("completions::pass(at); {call}"),
        "Wait" => format!("completions::wait(at, {one}, &|status| {call})"),
        "Waitall" => format!("completions::wait(at, {all}, &|array_of_statuses| {call})"),
        "Test" => format!("completions::test(at, {one}, flag, &|status| {call})"),
        "Testall" => format!("completions::test(at, {all}, flag, &|array_of_statuses| {call})"),
        "Waitany" | "Testany" => {
            format!("completions::any(at, {many}, count, status), index, {flag}, &|status| {call})")
        }
        name @ ("Waitsome" | "Testsome") => format!(
            "completions::some(at, {many}, incount, array_of_statuses), outcount, array_of_indices, {}, \
             &|array_of_statuses| {call})",
            name == "Testsome"
        ),
        "Request_get_status" | "Request_get_status_all" | "Win_test" | "Parrived" => {
            format!("completions::inspect(at, flag, &|| {call})")
        }
        "Finalize" => format!("super::close(at); {call}"),
        "Request_free" => format!("completions::forget(at, request); {call}"),
        _ => return None,
    })
}
