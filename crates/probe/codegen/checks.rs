//! Writes the tables that drive `check`: each procedure's family, and a rule for each of its arguments.

use std::collections::BTreeSet;

use mpi_api::{Direction, Parameter, Procedure, base_name};

/// Null and the constants that stand in for a pointer, such as `MPI_IN_PLACE`, lie this close to zero.
const SENTINELS: u64 = 16;
const WITH_DATA: [&str; 13] = [
    "Bcast",
    "Gather",
    "Gatherv",
    "Scatter",
    "Scatterv",
    "Allgather",
    "Allgatherv",
    "Alltoall",
    "Alltoallv",
    "Alltoallw",
    "Allreduce",
    "Scan",
    "Exscan",
];

/// Each gets a copy of the checks in which its tables are constants.
pub const OWN_PATHS: [&str; 7] =
    ["MPI_Send", "MPI_Recv", "MPI_Isend", "MPI_Irecv", "MPI_Wait", "MPI_Waitall", "MPI_Allreduce"];

pub fn tables(procedures: &[Procedure]) -> String {
    let names: BTreeSet<String> = procedures.iter().flat_map(|procedure| &procedure.parameters).map(variant).collect();
    let names: Vec<String> = names.into_iter().collect();
    let specs: Vec<String> = procedures.iter().map(spec).collect();
    format!(
        "/// The standard's names for parameters.\n#[allow(clippy::enum_variant_names)]\n\
         #[derive(Clone, Copy, PartialEq, Eq)]\npub enum Name {{ {} }}\n\
         pub static SPECS: [Spec; {}] = [\n{}\n];\n",
        names.join(", "),
        specs.len(),
        specs.join(",\n")
    )
}

fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

fn variant(parameter: &Parameter) -> String {
    parameter.name.split('_').map(capitalised).collect()
}

/// The name of the blocking form without `MPI_` and `_c`, and the variant of `Form`.
fn stem_and_form(procedure: &Procedure) -> (String, &'static str) {
    let name = base_name(procedure.name).trim_start_matches("MPI_");
    if procedure.parameter("request").is_none_or(|request| request.direction != Direction::Out) {
        return (name.into(), "Blocking");
    }
    if let Some(stem) = name.strip_suffix("_init") {
        return (stem.into(), "Persistent");
    }
    (name.strip_prefix(['I', 'R']).map_or_else(|| name.replacen("_i", "_", 1), capitalised), "Nonblocking")
}

fn family(procedure: &Procedure, stem: &str) -> &'static str {
    let has = |name| procedure.parameter(name).is_some();
    let makes = |meanings: &[&str]| {
        let is_made = |p: &Parameter| p.direction == Direction::Out && meanings.contains(&p.meaning);
        procedure.parameters.iter().any(is_made)
    };
    let epochs = ["fence", "lock", "unlock", "flush", "post", "start", "complete", "wait", "test", "free", "sync"];
    let is_epoch = |rest: &str| epochs.contains(&rest.trim_end_matches("_all").trim_end_matches("_local"));
    match stem {
        "Init" | "Init_thread" | "Session_init" => "Init",
        "Finalize" | "Session_finalize" => "Finalize",
        "Probe" | "Iprobe" | "Mprobe" | "Improbe" => "Probe",
        "Mrecv" => "Claim",
        "Start" | "Startall" => "Start",
        "Cancel" | "Request_free" => "Request",
        "Reduce_local" | "Pack" | "Unpack" | "Pack_external" | "Unpack_external" => "Copy",
        "Barrier" | "Comm_disconnect" | "Comm_set_info" | "Win_set_info" => "Together",
        "Win_attach" | "Win_detach" => "WindowMemory",
        "Comm_get_parent" => "Local",
        _ if stem.starts_with("Wait") || stem.starts_with("Request_get_status") => "Completion",
        _ if stem.starts_with("Test") && stem != "Test_cancelled" => "Completion",
        _ if stem.to_lowercase().contains("buffer") && stem.contains("tach") => "Attachment",
        _ if WITH_DATA.contains(&stem) || stem.starts_with("Reduce") || stem.starts_with("Neighbor_") => "Collective",
        _ if has("target_rank") => "Access",
        _ if (has("dest") || has("source")) && has("comm") => "Message",
        _ if makes(&["COMMUNICATOR", "WINDOW", "FILE"]) => "Together",
        _ if stem.strip_prefix("Win_").is_some_and(is_epoch) => "Epoch",
        _ if has("fh") => "File",
        _ => "Local",
    }
}

fn handle_kind(meaning: &str) -> Option<&'static str> {
    Some(match meaning {
        "COMMUNICATOR" => "Communicator",
        "DATATYPE" => "Datatype",
        "OPERATION" => "Operation",
        "GROUP" => "Group",
        "WINDOW" => "Window",
        "FILE" => "File",
        "INFO" => "Info",
        "ERRHANDLER" => "ErrorHandler",
        "SESSION" => "Session",
        _ => return None,
    })
}

fn rule(procedure: &Procedure, stem: &str, parameter: &Parameter) -> String {
    let Parameter { name, meaning, direction, c_type } = *parameter;
    let (is_array, is_pointer) = (c_type.contains('['), c_type.contains('*'));
    let moves_data = procedure.parameters.iter().any(|parameter| parameter.meaning == "BUFFER");
    // These matter only at a root or a leader.
    let is_rooted = procedure.parameter("root").is_some() && !moves_data;
    let is_size = meaning.ends_with("_NNI") && !meaning.starts_with("RANK")
        || ["WINDOW_SIZE", "WIN_ATTACH_SIZE", "ALLOC_MEM_NUM_BYTES", "NUM_DIMS", "ARRAY_LENGTH"].contains(&meaning)
        || ["indegree", "outdegree", "partitions", "blocklength", "incount"].contains(&name);
    match (handle_kind(meaning), direction) {
        _ if meaning.contains("STATUS") && direction == Direction::Out => "Status".into(),
        _ if meaning == "REQUEST" && (is_array || !is_pointer) => "Address".into(),
        _ if name == "dims" && direction == Direction::InOut => "Array".into(),
        _ if meaning == "BUFFER" || is_array && direction == Direction::Out => "Address".into(),
        _ if is_array => "Array".into(),
        (Some(kind), Direction::Out) => format!("Made({kind})"),
        (Some(kind), Direction::InOut) if stem == "Type_commit" => format!("Changed({kind})"),
        (Some(kind), Direction::InOut) => format!("Freed({kind})"),
        (Some(kind @ ("Datatype" | "Operation")), _) if moves_data => format!("Conditional({kind})"),
        (Some(kind), _) if name == "peer_comm" || is_rooted && kind == "Info" => format!("Conditional({kind})"),
        (Some(kind @ ("Info" | "ErrorHandler")), _) if !stem.starts_with(&kind[..3]) && !stem.contains("_set_err") => {
            format!("Optional({kind})")
        }
        (Some(kind), _) if stem == "Abort" || stem == "Type_get_name" => format!("Conditional({kind})"),
        (Some(kind), _) if name == "file" || stem.ends_with("_get_name") || stem == "File_call_errhandler" => {
            format!("Optional({kind})")
        }
        (Some(kind), _) => format!("Handle({kind})"),
        _ if is_pointer => {
            let optional = ["ARGUMENT", "ATTRIBUTE", "EXTRA", "FUNCTION", "STRING"];
            let is_optional = optional.iter().any(|part| meaning.contains(part));
            let is_needed = ["filename", "datarep", "key", "user_fn"].contains(&name);
            if is_optional && !is_needed { "Address" } else { "Pointer" }.into()
        }
        _ if is_size && !(moves_data && name.contains("count")) && name != "target_disp" => "Size".into(),
        _ => "Value".into(),
    }
}

/// The size of the argument, or of an array's entries.
fn width(c_type: &str) -> &'static str {
    match c_type.trim_start_matches("const ").trim_end_matches(['[', ']', '3']) {
        "int" => "Int",
        "MPI_Count" | "MPI_Offset" => "Long",
        _ => "Word",
    }
}

fn spec(procedure: &Procedure) -> String {
    let (stem, form) = stem_and_form(procedure);
    let family = family(procedure, &stem);
    let rules: Vec<String> = procedure.parameters.iter().map(|parameter| rule(procedure, &stem, parameter)).collect();
    let argument = |(parameter, rule): (&Parameter, &String)| {
        let (name, label, width) = (variant(parameter), parameter.name, width(parameter.c_type));
        format!("Argument {{ name: Name::{name}, label: {label:?}, rule: Rule::{rule}, width: Width::{width} }}")
    };
    let arguments: Vec<String> = procedure.parameters.iter().zip(&rules).map(argument).collect();
    let any = |starts: &[&str]| rules.iter().any(|rule| starts.iter().any(|start| rule.starts_with(start)));
    let is_pointer = |rule: &String| ["Address", "Pointer", "Status"].contains(&rule.as_str());
    let limits: Vec<u64> = rules.iter().map(|rule| if is_pointer(rule) { SENTINELS } else { u64::MAX }).collect();
    let status = rules.iter().position(|rule| rule == "Status");
    let request = procedure.parameters.iter().position(|parameter| parameter.meaning == "REQUEST");
    let anytime = ["Info_", "Err", "Session_", "Abi_", "Add_error", "Remove_error", "Abort", "Pcontrol", "Init"];
    format!(
        "Spec {{ stem: {stem:?}, family: Family::{family}, form: Form::{form}, arguments: &[{}], \
         repeats: {}, changes_handles: {}, is_anytime: {}, limits: &{limits:?}, status: {status:?}, request: {request:?} }}",
        arguments.join(", "),
        !any(&["Array", "Freed", "Changed", "Made"])
            && !matches!(family, "Copy" | "WindowMemory")
            && stem != "File_set_view",
        any(&["Freed", "Changed", "Made"]) || stem == "Type_get_contents",
        anytime.iter().any(|start| stem.starts_with(start)),
    )
}
