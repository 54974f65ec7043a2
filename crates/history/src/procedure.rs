//! What a procedure's name says about its calls.

use crate::{Request, Role};

const COLLECTIVES: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "reduce",
    "allreduce",
    "reduce_scatter",
    "reduce_scatter_block",
    "scan",
    "exscan",
];

const CONSTRUCTORS: [&str; 15] = [
    "comm_dup",
    "comm_idup",
    "comm_split",
    "comm_create",
    "cart_create",
    "cart_sub",
    "graph_create",
    "dist_graph_create",
    "intercomm_",
    "comm_spawn",
    "comm_accept",
    "comm_connect",
    "win_create",
    "win_allocate",
    "file_open",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Send,
    Receive,
    Exchange,
    Probe,
    /// Takes its message, as a receive does.
    MatchingProbe,
    Start,
    Wait,
    Test,
    FreeRequest,
    Collective,
    Constructor,
    FreeCommunicator,
    /// One-sided and file access, and what else has no place above.
    Other,
    /// Local, or a part of an operation that another call stands for.
    Immaterial,
}

#[derive(Clone, Debug)]
pub struct Procedure {
    /// Such as `MPI_Iallreduce`.
    pub name: String,
    /// Such as `allreduce`.
    pub stem: String,
    pub kind: Kind,
    pub has_request: bool,
}

impl Procedure {
    pub(crate) fn named(name: &str) -> Self {
        let lower = name.trim_start_matches("MPI_").to_lowercase();
        let blocking = lower.strip_prefix('i').filter(|rest| kind_of_transfer(rest).is_some());
        let stem = blocking.unwrap_or(&lower);
        let kind = kind_of_transfer(stem).unwrap_or_else(|| other_kind(stem));
        let is_probe = matches!(kind, Kind::Probe | Kind::MatchingProbe);
        let has_request = blocking.is_some() && !is_probe || kind == Kind::Start || stem.starts_with("comm_idup");
        Self { name: name.into(), stem: stem.into(), kind, has_request }
    }

    /// For a record that names no requests.
    pub(crate) fn unnamed_request(&self) -> Request {
        if self.has_request { Request::Untracked } else { Request::Blocking }
    }

    /// Of its operation, or the first of its two.
    pub(crate) fn role(&self) -> Role {
        match self.kind {
            Kind::Send | Kind::Exchange => Role::Send,
            Kind::Receive | Kind::MatchingProbe => Role::Receive,
            Kind::Probe => Role::Probe,
            Kind::Collective | Kind::Constructor => Role::Collective,
            _ => Role::Other,
        }
    }

    /// A wait or test that ends all its requests, or as many as it can.
    pub fn ends_several(&self) -> bool {
        self.stem.ends_with("all") || self.stem.ends_with("some")
    }

    /// A constructor that some members of the parent do not call.
    pub fn is_for_a_group(&self) -> bool {
        self.kind == Kind::Constructor && self.stem.contains("group")
    }
}

fn kind_of_transfer(stem: &str) -> Option<Kind> {
    Some(match stem {
        "send" | "ssend" | "bsend" | "rsend" => Kind::Send,
        "recv" => Kind::Receive,
        "sendrecv" | "sendrecv_replace" => Kind::Exchange,
        "probe" => Kind::Probe,
        "mprobe" => Kind::MatchingProbe,
        _ if COLLECTIVES.contains(&stem.trim_start_matches("neighbor_")) => Kind::Collective,
        _ => return None,
    })
}

fn other_kind(stem: &str) -> Kind {
    let begins = |starts: &[&str]| starts.iter().any(|start| stem.starts_with(start));
    match stem {
        "start" | "startall" => Kind::Start,
        "wait" | "waitall" | "waitany" | "waitsome" => Kind::Wait,
        "test" | "testall" | "testany" | "testsome" => Kind::Test,
        "request_free" => Kind::FreeRequest,
        "comm_free" | "comm_disconnect" => Kind::FreeCommunicator,
        "put" | "get" | "accumulate" | "get_accumulate" | "fetch_and_op" | "compare_and_swap" | "rput" | "rget"
        | "raccumulate" | "rget_accumulate" | "psend_init" | "precv_init" => Kind::Other,
        _ if ["keyval", "errhandler", "_get_", "_attr", "_name"].iter().any(|part| stem.contains(part)) => {
            Kind::Immaterial
        }
        _ if begins(&CONSTRUCTORS) => Kind::Constructor,
        _ if begins(&["win_", "file_"]) => Kind::Other,
        _ if stem.strip_suffix("_init").and_then(kind_of_transfer) == Some(Kind::Collective) => Kind::Other,
        _ => Kind::Immaterial,
    }
}
