//! OTF2's terms for MPI's functions.

/// `OTF2_RegionRole`.
const FUNCTION: u8 = 1;
const BARRIER: u8 = 15;
const ONE_TO_ALL: u8 = 23;
const ALL_TO_ONE: u8 = 24;
const ALL_TO_ALL: u8 = 25;
const OTHER_COLLECTIVE: u8 = 26;
const FILE_IO: u8 = 27;
const POINT_TO_POINT: u8 = 28;
const ONE_SIDED: u8 = 29;

/// In the order of `OTF2_CollectiveOp`.
const COLLECTIVES: [(&str, u8); 17] = [
    ("barrier", BARRIER),
    ("bcast", ONE_TO_ALL),
    ("gather", ALL_TO_ONE),
    ("gatherv", ALL_TO_ONE),
    ("scatter", ONE_TO_ALL),
    ("scatterv", ONE_TO_ALL),
    ("allgather", ALL_TO_ALL),
    ("allgatherv", ALL_TO_ALL),
    ("alltoall", ALL_TO_ALL),
    ("alltoallv", ALL_TO_ALL),
    ("alltoallw", ALL_TO_ALL),
    ("allreduce", ALL_TO_ALL),
    ("reduce", ALL_TO_ONE),
    ("reduce_scatter", ALL_TO_ALL),
    ("scan", OTHER_COLLECTIVE),
    ("exscan", OTHER_COLLECTIVE),
    ("reduce_scatter_block", ALL_TO_ALL),
];
const CREATE_HANDLE: u8 = 17;
const DESTROY_HANDLE: u8 = 18;
const CONSTRUCTORS: [&str; 8] =
    ["comm_dup", "comm_idup", "comm_split", "comm_create", "cart_create", "cart_sub", "graph_create", "intercomm_"];

#[derive(Clone, Copy)]
pub struct Meaning {
    pub role: u8,
    pub collective: Option<u8>,
}

impl Meaning {
    pub fn of(function: &str) -> Self {
        let name = function.to_lowercase();
        let name = name.trim_start_matches("mpi_");
        let is_named = |known: &&str| name == *known || name.strip_prefix('i') == Some(known);
        if let Some((code, (_, role))) = (0..).zip(COLLECTIVES).find(|(_, (known, _))| is_named(known)) {
            return Self { role, collective: Some(code) };
        }
        let holds = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let (role, collective) = match name {
            "comm_free" | "comm_disconnect" => (OTHER_COLLECTIVE, Some(DESTROY_HANDLE)),
            _ if holds(&["keyval", "errhandler"]) => (FUNCTION, None),
            _ if holds(&CONSTRUCTORS) => (OTHER_COLLECTIVE, Some(CREATE_HANDLE)),
            _ if name.starts_with("file_") => (FILE_IO, None),
            _ if holds(&["neighbor_all"]) => (OTHER_COLLECTIVE, None),
            _ if holds(&["send", "recv", "probe"]) => (POINT_TO_POINT, None),
            "put" | "rput" | "get" | "rget" | "fetch_and_op" | "compare_and_swap" => (ONE_SIDED, None),
            _ if holds(&["win_", "accumulate"]) => (ONE_SIDED, None),
            _ => (FUNCTION, None),
        };
        Self { role, collective }
    }

    /// The bytes that a member sends and receives, if each share has this size. A member's own share counts.
    pub fn volume(self, share: u64, members: u64, is_root: bool) -> [u64; 2] {
        let all = share.saturating_mul(members);
        match self.role {
            ONE_TO_ALL => [if is_root { all } else { 0 }, share],
            ALL_TO_ONE => [share, if is_root { all } else { 0 }],
            ALL_TO_ALL => [all; 2],
            _ => [share; 2],
        }
    }
}
