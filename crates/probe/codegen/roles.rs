//! Which hook records each procedure. A hook is written as a Rust expression over the standard's
//! parameter names.

use mpi_api::{Direction, Procedure, base_name};

/// Collectives that programs call at high rates with little data.
const LATENCY_BOUND: [&str; 7] = ["Barrier", "Bcast", "Reduce", "Allreduce", "Iallreduce", "Allgather", "Alltoall"];

/// Under `trace` these get a second inlined copy. One for each hot procedure would double the build.
const HOT_IN_TRACE: [&str; 16] = [
    "Send",
    "Recv",
    "Isend",
    "Irecv",
    "Sendrecv",
    "Start",
    "Startall",
    "Wait",
    "Waitall",
    "Waitany",
    "Test",
    "Testall",
    "Iprobe",
    "Barrier",
    "Bcast",
    "Allreduce",
];

pub fn is_hot_in_trace(procedure: &Procedure) -> bool {
    HOT_IN_TRACE.contains(&stem(procedure))
}

pub enum Role {
    /// Handle and status conversions. The Fortran bindings make them, so they are not the program's calls.
    Conversion,
    /// Any thread may make these at any time; they are only counted.
    Query,
    /// Inlined into the wrapper.
    Hot(String),
    Plain(String),
    /// May be the process's first use of MPI.
    Start(String),
}

/// The name without `MPI_` and `_c`.
pub fn stem(procedure: &Procedure) -> &'static str {
    base_name(procedure.name).trim_start_matches("MPI_")
}

/// The variant of `Nesting` for this procedure.
pub fn nesting(procedure: &Procedure) -> &'static str {
    let name = stem(procedure);
    let runs_callbacks =
        ["_dup", "_idup", "_dup_with_info", "_idup_with_info", "_set_attr", "_delete_attr", "_call_errhandler"];
    match name {
        "Abort" | "Finalize" => "Ends",
        "Comm_free" | "Comm_disconnect" | "Type_free" | "Win_free" | "Attr_put" | "Attr_delete"
        | "Session_finalize" => "CallsBack",
        _ if runs_callbacks.iter().any(|suffix| name.ends_with(suffix)) => "CallsBack",
        _ => "Plain",
    }
}

pub fn role(procedure: &Procedure) -> Role {
    let name = stem(procedure);
    let conversions = ["_c2f", "_f2c", "_toint", "_fromint", "_c2f08", "_f082c", "_f082f", "_f2f08"];
    if conversions.iter().any(|suffix| name.ends_with(suffix)) {
        return Role::Conversion;
    }
    match name {
        "Wtime"
        | "Wtick"
        | "Initialized"
        | "Finalized"
        | "Is_thread_main"
        | "Query_thread"
        | "Get_version"
        | "Get_library_version"
        | "Aint_add"
        | "Aint_diff" => return Role::Query,
        _ if name.starts_with("T_") => return Role::Query,
        "Init" | "Init_thread" => return Role::Start("Init::world()".into()),
        "Session_init" => return Role::Start("Init::session(session)".into()),
        _ => {}
    }
    let is_large = procedure.name.ends_with("_c");
    if let Some(hook) = message(procedure).or_else(|| completion(procedure)) {
        return if name.ends_with("_init") || is_large { Role::Plain(hook) } else { Role::Hot(hook) };
    }
    if let Some(hook) = collective(procedure).filter(|_| LATENCY_BOUND.contains(&name) && !is_large) {
        return Role::Hot(hook);
    }
    let hook = constructor(procedure).or_else(|| collective(procedure)).or_else(|| window(procedure));
    let hook = hook.unwrap_or_else(|| other(procedure));
    Role::Plain(amount(procedure).map_or_else(|| hook.clone(), |amount| format!("Moving({hook}, {amount})")))
}

/// The count and datatype of a one-sided or file access.
fn amount(procedure: &Procedure) -> Option<&'static str> {
    let has = |name| procedure.parameter(name).is_some();
    match () {
        () if has("target_count") => Some("target_count.into(), target_datatype"),
        () if has("target_rank") => Some("1, datatype"),
        () => (has("fh") && has("count") && has("datatype")).then_some("count.into(), datatype"),
    }
}

fn message(procedure: &Procedure) -> Option<String> {
    let name = stem(procedure);
    let envelope =
        |count, datatype, peer, tag| format!("Message::new(({count}).into(), {datatype}, {peer}, {tag}, comm)");
    let (outgoing, incoming) =
        (envelope("count", "datatype", "dest", "tag"), envelope("count", "datatype", "source", "tag"));
    let both = match procedure.parameter("sendcount") {
        Some(_) => [
            envelope("sendcount", "sendtype", "dest", "sendtag"),
            envelope("recvcount", "recvtype", "source", "recvtag"),
        ],
        None => [envelope("count", "datatype", "dest", "sendtag"), envelope("count", "datatype", "source", "recvtag")],
    }
    .join(", ");
    let probed = "Message::new(0, 0, source, tag, comm)";
    let kind = match name.to_lowercase().trim_start_matches('i').trim_end_matches("_init") {
        "ssend" => "SynchronousSend",
        "bsend" => "BufferedSend",
        _ => "Send",
    };
    Some(match name {
        "Send" | "Ssend" | "Bsend" | "Rsend" => format!("Transfer::send(OperationKind::{kind}, {outgoing})"),
        "Recv" => format!("Transfer::receive({incoming}, Statuses::new(status, &mut StatusRoom::new()))"),
        "Sendrecv" | "Sendrecv_replace" => {
            format!("Transfer::exchange({both}, Statuses::new(status, &mut StatusRoom::new()))")
        }
        "Isend" | "Issend" | "Ibsend" | "Irsend" => {
            format!("Transfer::send(OperationKind::{kind}, {outgoing}).through(request)")
        }
        "Irecv" => format!("Transfer::receive({incoming}, Statuses::none()).through(request)"),
        "Isendrecv" | "Isendrecv_replace" => format!("Transfer::exchange({both}, Statuses::none()).through(request)"),
        "Send_init" | "Ssend_init" | "Bsend_init" | "Rsend_init" => {
            format!("Persist::new(OperationKind::{kind}, {outgoing}, 1, request)")
        }
        "Recv_init" => format!("Persist::new(OperationKind::Receive, {incoming}, 1, request)"),
        "Psend_init" => format!("Persist::new(OperationKind::PartitionedSend, {outgoing}, partitions, request)"),
        "Precv_init" => format!("Persist::new(OperationKind::PartitionedReceive, {incoming}, partitions, request)"),
        "Probe" => format!("Peek::new({probed}, None, None, Statuses::new(status, &mut StatusRoom::new()))"),
        "Iprobe" => format!("Peek::new({probed}, Some(flag), None, Statuses::new(status, &mut StatusRoom::new()))"),
        "Mprobe" => format!("Peek::new({probed}, None, Some(message), Statuses::new(status, &mut StatusRoom::new()))"),
        "Improbe" => {
            format!("Peek::new({probed}, Some(flag), Some(message), Statuses::new(status, &mut StatusRoom::new()))")
        }
        "Mrecv" => "Claim::new(message, None)".into(),
        "Imrecv" => "Claim::new(message, Some(request))".into(),
        "Start" => "Start::new(request, 1)".into(),
        "Startall" => "Start::new(array_of_requests, count)".into(),
        _ => return None,
    })
}

fn completion(procedure: &Procedure) -> Option<String> {
    let name = stem(procedure);
    let (manner, extent) = [("Wait", "Wait"), ("Test", "Test"), ("Request_get_status", "Inspect")]
        .into_iter()
        .find_map(|(prefix, manner)| Some((manner, name.strip_prefix(prefix)?.trim_start_matches('_'))))?;
    let flag = if procedure.parameter("flag").is_some() { "Some(flag)" } else { "None" };
    let (requests, outcome, statuses) = match extent {
        "" if manner == "Inspect" => ("(&raw const request).expose_provenance(), 1", format!("All({flag})"), "status"),
        "" => ("request, 1", format!("All({flag})"), "status"),
        "all" => ("array_of_requests, count", format!("All({flag})"), "array_of_statuses"),
        "any" => ("array_of_requests, count", "Any(index)".into(), "status"),
        "some" => ("array_of_requests, incount", "Several(outcount, array_of_indices)".into(), "array_of_statuses"),
        _ => return None,
    };
    Some(format!(
        "Completion::new(Manner::{manner}, {requests}, Outcome::{outcome}, &mut Spill::default(), Statuses::new({statuses}, &mut StatusRoom::new()))"
    ))
}

pub fn collective(procedure: &Procedure) -> Option<String> {
    let name = stem(procedure);
    let request = procedure.parameter("request").is_some();
    let form = match (request, name.ends_with("_init")) {
        (true, true) => ".persistent(request)",
        (true, false) => ".through(request)",
        (false, _) => "",
    };
    if let Some(operation) = name.strip_prefix("File_") {
        let collective =
            ["_all", "_all_begin", "_ordered", "_ordered_begin"].iter().any(|end| operation.ends_with(end))
                || ["set_view", "set_size", "set_info", "set_atomicity", "preallocate", "sync", "seek_shared"]
                    .contains(&operation);
        return collective.then(|| format!("Collective::new(Handle::File(fh), Pattern::Free){form}"));
    }
    match name {
        "Win_fence" => return Some("Collective::new(Handle::Other(win), Pattern::Fence(assert))".into()),
        "Win_set_info" => return Some("Collective::new(Handle::Other(win), Pattern::Free)".into()),
        _ => {}
    }
    let lower = name.to_lowercase();
    let blocking =
        if form.starts_with(".through") { lower.strip_prefix('i')? } else { lower.trim_end_matches("_init") };
    let same = |count, datatype| format!("Amount::Agreed({count}.into(), {datatype})");
    let counts = format!("Counts::new(recvcounts, {})", procedure.name.ends_with("_c"));
    let (each, each_typed) =
        (format!("Amount::Each({counts}, recvtype)"), format!("Amount::EachTyped({counts}, recvtypes)"));
    let (sent, received, whole) =
        (same("sendcount", "sendtype"), same("recvcount", "recvtype"), same("count", "datatype"));
    let own = "Amount::Own(recvcount.into(), recvtype)";
    let pattern = match blocking {
        "barrier" => "Barrier".into(),
        "bcast" => format!("FromRoot(root, {whole}, {whole})"),
        "scatter" => format!("FromRoot(root, {sent}, {received})"),
        "scatterv" => format!("FromRoot(root, Amount::Nothing, {own})"),
        "reduce" => format!("ToRoot(root, {whole}, {whole})"),
        "gather" => format!("ToRoot(root, {received}, {sent})"),
        "gatherv" => format!("ToRoot(root, {each}, Amount::Nothing)"),
        "allreduce" => format!("FromAll({whole})"),
        "allgather" | "alltoall" => format!("FromAll({received})"),
        "allgatherv" | "alltoallv" => format!("FromAll({each})"),
        "alltoallw" => format!("FromAll({each_typed})"),
        "reduce_scatter" => format!("FromAll(Amount::Share({counts}, datatype))"),
        "reduce_scatter_block" => format!("FromAll({})", same("recvcount", "datatype")),
        "scan" | "exscan" => format!("Prefix({whole})"),
        "neighbor_allgather" | "neighbor_alltoall" => format!("Neighbours({own})"),
        "neighbor_allgatherv" | "neighbor_alltoallv" | "neighbor_alltoallw" => "Neighbours(Amount::Nothing)".into(),
        _ => return None,
    };
    Some(format!("Collective::new(Handle::Other(comm), Pattern::{pattern}){form}"))
}

fn constructor(procedure: &Procedure) -> Option<String> {
    let named = |meanings: &[&str], direction| {
        let mut parameters = procedure.parameters.iter();
        parameters.find(|p| p.direction == direction && meanings.contains(&p.meaning)).map(|parameter| parameter.name)
    };
    let made = named(&["COMMUNICATOR", "WINDOW", "FILE"], Direction::Out)?;
    let parent = named(&["COMMUNICATOR"], Direction::In).map_or("None".into(), |name| format!("Some({name})"));
    let recipe = match stem(procedure) {
        "Comm_get_parent" => "Parent",
        "Comm_dup" | "Comm_dup_with_info" => "Duplicate",
        "Comm_idup" | "Comm_idup_with_info" => "DuplicateThrough(request)",
        "Comm_create_group" => "Subgroup(tag)",
        "Comm_create_from_group" | "Intercomm_create_from_groups" => "Groups(Some(stringtag))",
        "Intercomm_create" => "Groups(None)",
        "Comm_spawn" | "Comm_spawn_multiple" => "Spawn",
        "Comm_accept" => "Port(BridgeKind::Accept, port_name, root)",
        "Comm_connect" => "Port(BridgeKind::Connect, port_name, root)",
        "Comm_join" => "Unknown",
        "File_open" => "File(filename)",
        name if name.starts_with("Win_") => "Window",
        _ => "Derived",
    };
    Some(format!("Create::new(Recipe::{recipe}, {parent}, {made})"))
}

fn window(procedure: &Procedure) -> Option<String> {
    let step = match stem(procedure) {
        "Win_lock" => "Lock(Some(lock_type), Some(rank))",
        "Win_lock_all" => "Lock(None, None)",
        "Win_unlock" => "Unlock(Some(rank))",
        "Win_unlock_all" => "Unlock(None)",
        "Win_flush" | "Win_flush_local" => "Access(Some(rank), None)",
        "Win_flush_all" | "Win_flush_local_all" => "Access(None, None)",
        "Win_post" => "Post(group)",
        "Win_start" => "Start(group)",
        "Win_complete" => "Complete",
        "Win_wait" => "Wait(None)",
        "Win_test" => "Wait(Some(flag))",
        _ => match (procedure.parameter("target_rank")?, procedure.parameter("request")) {
            (_, Some(_)) => "Access(Some(target_rank), Some(request))",
            (_, None) => "Access(Some(target_rank), None)",
        },
    };
    Some(format!("WindowCall::new(win, Step::{step})"))
}

fn other(procedure: &Procedure) -> String {
    let name = stem(procedure);
    let starts_request = procedure.parameter("request").is_some_and(|request| request.direction == Direction::Out);
    let is_inquiry =
        ["_get", "Get_", "_rank", "_size", "Test_", "_test", "Cart", "Group_", "Status_", "Pack", "Unpack", "Info_"]
            .iter()
            .any(|part| name.contains(part));
    match name {
        "Finalize" => "Finalize::world()",
        "Session_finalize" => "Finalize::session(session)",
        "Abort" => "Abort(errorcode)",
        "Pcontrol" => "Control(level)",
        "Comm_free" => "Release::new(comm, Parting::Local)",
        "Comm_disconnect" => "Release::new(comm, Parting::Together)",
        "Win_free" => "Release::new(win, Parting::Together)",
        "File_close" => "Release::new(fh, Parting::File)",
        "Comm_set_name" => "Rename(comm, comm_name)",
        "Win_set_name" => "Rename(win, win_name)",
        "Type_commit" => "NewType::new(datatype)",
        "Type_dup" | "Type_create_f90_real" | "Type_create_f90_integer" | "Type_create_f90_complex" => {
            "NewType::new(newtype)"
        }
        "Type_free" => "FreeType(datatype)",
        "Cancel" => "Cancel(request)",
        "Request_free" => "FreeRequest(request)",
        "Pready" => "Ready(request, 1)",
        "Pready_list" => "Ready(request, length.into())",
        "Pready_range" => "Ready(request, i64::from(partition_high) - i64::from(partition_low) + 1)",
        "Parrived" => "Arrived::new(request, flag)",
        _ if starts_request => "OpaqueRequest(request)",
        "Lookup_name" | "Publish_name" | "Unpublish_name" => "Other(Wait::Opaque)",
        _ if name.to_lowercase().contains("buffer") && !name.contains("attach") => "Other(Wait::Opaque)",
        _ if name.starts_with("File_read") || name.starts_with("File_write") || name == "File_delete" => {
            "Other(Wait::FileIo)"
        }
        _ if is_inquiry || name == "Win_sync" => "Inquiry",
        _ => "Other(Wait::Local)",
    }
    .into()
}
