//! The MPI library that the process has loaded: its ABI, and the local questions that the probe asks it.

use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use mpi_api::abi::{self, Abi, AbiKind, Predefined};
use record::{ANY_SOURCE, ANY_TAG, Family, INVALID, Library, NO_PEER, Place, ThreadLevel};

use crate::loader;

/// Calls `PMPI_$name`, beneath the probe and other tools, with word-sized arguments. `None` if it
/// is missing or fails.
macro_rules! ask {
    ($name:literal $(, $argument:expr)*) => {{
        static FUNCTION: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        let find = || $crate::loader::next_definition($name).map(|found| found.as_ptr().expose_provenance());
        let arguments = [$($argument as usize),*];
        // SAFETY: each use passes the procedure's arguments in order: handles that MPI has accepted,
        // small integers, and pointers to room for the results.
        FUNCTION.get_or_init(find).and_then(|function| unsafe { $crate::library::call(function, &arguments) })
    }};
}
pub(crate) use ask;

/// # Safety
/// `function` must accept these arguments, of which there are at most seven. C lets the caller pass more.
pub unsafe fn call(function: usize, arguments: &[usize]) -> Option<()> {
    type Seven = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> i32;
    let word = |index| arguments.get(index).copied().unwrap_or(0);
    // SAFETY: by the contract above.
    let code = unsafe {
        let function = std::mem::transmute::<*const c_void, Seven>(std::ptr::with_exposed_provenance(function));
        function(word(0), word(1), word(2), word(3), word(4), word(5), word(6))
    };
    (code == 0).then_some(())
}

/// Apart from [`Mpi`], since forwarding needs it even where nothing is recorded.
static COUNTS_ARE_SHORT: AtomicBool = AtomicBool::new(false);

/// Whether `MPI_Count` and `MPI_Offset` have 64 bits.
#[inline(always)]
pub fn counts_are_long() -> bool {
    usize::BITS == 64 || !COUNTS_ARE_SHORT.load(Ordering::Relaxed)
}

/// The `MPI_Count` that MPI has written to `room`. A short one fills the low half on every supported processor.
pub fn written_count(room: i64) -> i64 {
    if counts_are_long() { room } else { (room as i32).into() }
}

pub struct Mpi {
    pub abi: Abi,
    pub library: Library,
    /// Clears the garbage above an `int` handle that was passed as a word.
    handle_mask: usize,
    pub comm_world: usize,
    pub comm_self: usize,
    pub comm_null: usize,
    pub request_null: usize,
    pub datatype_null: usize,
    /// Requests that are complete from the start satisfy `handle & mask == value`.
    complete_requests: (usize, usize),
    /// Looked up ahead, since it is asked under the recorder's lock.
    type_size: usize,
}

/// A communicator's shape, as one member sees it.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub rank: u32,
    pub size: u32,
    pub remote_size: u32,
}

#[derive(Clone)]
pub struct Topology {
    pub layout: Layout,
    /// The neighbours in the order of a neighbourhood collective's buffers; negative for `MPI_PROC_NULL`.
    pub sources: Vec<i32>,
    pub destinations: Vec<i32>,
}

#[derive(Clone)]
pub enum Layout {
    /// Each dimension's size, and whether it is periodic.
    Grid(Vec<(i32, bool)>),
    Graph,
    DistributedGraph,
}

impl Mpi {
    /// The error says why this process's MPI cannot be observed.
    pub fn detect() -> Result<Self, String> {
        let version = library_version().ok_or("its MPI library does not report a version")?;
        let library = describe(&version);
        let (mut major, mut minor) = (0i32, 0i32);
        let abi = if ask!(c"PMPI_Abi_get_version", &raw mut major, &raw mut minor).is_some() && major == 1 {
            abi::STANDARD
        } else if loader::variable(c"ompi_mpi_comm_world").is_some() && library.family != Family::Mpich {
            abi::OPEN_MPI
        } else if matches!(library.family, Family::Mpich | Family::Intel) {
            abi::MPICH
        } else {
            return Err(format!("mpiscope does not know its MPI library ({})", library.name));
        };
        COUNTS_ARE_SHORT.store(abi.count_size < 8, Ordering::Relaxed);
        let handle = |predefined| match predefined {
            Predefined::Value(value) => Ok(value),
            Predefined::AddressOf(symbol) => loader::variable(symbol)
                .map(|found| found.as_ptr().expose_provenance())
                .ok_or_else(|| format!("{} lacks {symbol:?}", library.name)),
        };
        let type_size =
            loader::next_definition(c"PMPI_Type_size_x").or_else(|| loader::next_definition(c"PMPI_Type_size_c"));
        Ok(Self {
            handle_mask: if abi.int_handles { u32::MAX as usize } else { usize::MAX },
            comm_world: handle(abi.comm_world)?,
            comm_self: handle(abi.comm_self)?,
            comm_null: handle(abi.comm_null)?,
            request_null: handle(abi.request_null)?,
            datatype_null: handle(abi.datatype_null)?,
            complete_requests: match abi.kind {
                AbiKind::OpenMpi => (usize::MAX, handle(Predefined::AddressOf(c"ompi_request_empty")).unwrap_or(0)),
                AbiKind::Mpich => (0xfc00_0000, 0x6c00_0000),
                AbiKind::Standard => (usize::MAX, 0),
            },
            type_size: type_size.ok_or("its MPI library predates MPI 3")?.as_ptr().expose_provenance(),
            abi,
            library,
        })
    }

    #[inline(always)]
    pub fn handle(&self, word: usize) -> usize {
        word & self.handle_mask
    }

    /// Entry `index` of an array of handles other than files.
    ///
    /// # Safety
    /// The array must be that long.
    #[inline(always)]
    pub unsafe fn handle_at(&self, array: usize, index: usize) -> usize {
        // SAFETY: by the contract above.
        unsafe { if self.abi.int_handles { element::<u32>(array, index) as usize } else { element(array, index) } }
    }

    /// Whether a request needs no waiting for: it is null, or the library's shared, completed one.
    #[inline(always)]
    pub fn is_settled(&self, request: usize) -> bool {
        request == self.request_null || request & self.complete_requests.0 == self.complete_requests.1
    }

    /// A peer in the recording's terms, in a group of `peers` ranks.
    pub fn peer(&self, peer: i32, peers: u32) -> i32 {
        match peer {
            _ if peer == self.abi.proc_null => NO_PEER,
            _ if peer == self.abi.any_source => ANY_SOURCE,
            0.. if (peer as u32) < peers => peer,
            _ => INVALID,
        }
    }

    pub fn tag(&self, tag: i32) -> i32 {
        match tag {
            0.. => tag,
            _ if tag == self.abi.any_tag => ANY_TAG,
            _ => INVALID,
        }
    }

    /// The datatype must be one that MPI has accepted, or a predefined one.
    pub fn type_size(&self, datatype: usize) -> Option<u64> {
        let mut size = 0i64;
        // SAFETY: these are the procedure's two arguments.
        unsafe { call(self.type_size, &[datatype, (&raw mut size).expose_provenance()]) }?;
        written_count(size).try_into().ok()
    }

    /// Whether a handle names a predefined datatype. `is_static` says whether an address lies in a loaded module.
    pub fn is_predefined_type(&self, datatype: usize, is_static: impl FnOnce(usize) -> bool) -> bool {
        datatype != self.datatype_null && self.abi.is_named_type(datatype, is_static)
    }

    pub fn was_cancelled(&self, status: usize) -> bool {
        let mut flag = 0i32;
        ask!(c"PMPI_Test_cancelled", status, &raw mut flag).is_some() && flag != 0
    }

    pub fn thread_level(&self) -> ThreadLevel {
        let mut level = self.abi.thread_multiple;
        ask!(c"PMPI_Query_thread", &raw mut level);
        match level {
            0 => ThreadLevel::Single,
            _ if level == self.abi.thread_funneled => ThreadLevel::Funneled,
            _ if level == self.abi.thread_serialized => ThreadLevel::Serialized,
            _ => ThreadLevel::Multiple,
        }
    }

    pub fn shape(&self, comm: usize) -> Option<Shape> {
        let (mut shape, mut inter) = (Shape::default(), 0i32);
        ask!(c"PMPI_Comm_rank", comm, &raw mut shape.rank)?;
        ask!(c"PMPI_Comm_size", comm, &raw mut shape.size)?;
        ask!(c"PMPI_Comm_test_inter", comm, &raw mut inter)?;
        if inter != 0 {
            ask!(c"PMPI_Comm_remote_size", comm, &raw mut shape.remote_size)?;
        }
        Some(shape)
    }

    pub fn parent(&self) -> Option<usize> {
        let mut parent = 0usize;
        ask!(c"PMPI_Comm_get_parent", &raw mut parent)?;
        (parent != self.comm_null).then_some(parent)
    }

    /// The ranks from which a communicator's neighbourhood collectives receive.
    pub fn sources(&self, comm: usize, rank: u32) -> Option<Vec<u32>> {
        Some(self.topology(comm, rank)?.sources.into_iter().filter_map(|source| source.try_into().ok()).collect())
    }

    pub fn topology(&self, comm: usize, rank: u32) -> Option<Topology> {
        let (mut kind, mut count) = (0i32, 0i32);
        ask!(c"PMPI_Topo_test", comm, &raw mut kind)?;
        let room = |count: i32| vec![0i32; count.max(0) as usize];
        let (layout, mut sources);
        if kind == self.abi.cart {
            ask!(c"PMPI_Cartdim_get", comm, &raw mut count)?;
            let [mut sizes, mut periods, mut place] = [count; 3].map(room);
            ask!(c"PMPI_Cart_get", comm, count, sizes.as_mut_ptr(), periods.as_mut_ptr(), place.as_mut_ptr())?;
            layout = Layout::Grid(sizes.into_iter().zip(periods).map(|(size, wraps)| (size, wraps != 0)).collect());
            sources = room(2 * count);
            for (dimension, pair) in sources.chunks_exact_mut(2).enumerate() {
                ask!(c"PMPI_Cart_shift", comm, dimension, 1, &raw mut pair[0], &raw mut pair[1])?;
            }
        } else if kind == self.abi.graph {
            ask!(c"PMPI_Graph_neighbors_count", comm, rank, &raw mut count)?;
            (layout, sources) = (Layout::Graph, room(count));
            ask!(c"PMPI_Graph_neighbors", comm, rank, count, sources.as_mut_ptr())?;
        } else if kind == self.abi.dist_graph {
            let (mut outgoing, mut weighted) = (0i32, 0i32);
            ask!(c"PMPI_Dist_graph_neighbors_count", comm, &raw mut count, &raw mut outgoing, &raw mut weighted)?;
            let [mut sources, mut destinations, mut weights] = [count, outgoing, count.max(outgoing).max(1)].map(room);
            let (from, to, weights) = (sources.as_mut_ptr(), destinations.as_mut_ptr(), weights.as_mut_ptr());
            ask!(c"PMPI_Dist_graph_neighbors", comm, count, from, weights, outgoing, to, weights)?;
            return Some(Topology { layout: Layout::DistributedGraph, sources, destinations });
        } else {
            return None;
        }
        Some(Topology { layout, destinations: sources.clone(), sources })
    }
}

/// A group that the probe has asked for, and frees.
pub struct Group(usize);

impl Group {
    pub fn of_communicator(comm: usize) -> Option<Self> {
        let mut group = 0usize;
        ask!(c"PMPI_Comm_group", comm, &raw mut group).map(|()| Self(group))
    }

    pub fn remote(comm: usize) -> Option<Self> {
        let mut group = 0usize;
        ask!(c"PMPI_Comm_remote_group", comm, &raw mut group).map(|()| Self(group))
    }

    pub fn of_window(window: usize) -> Option<Self> {
        let mut group = 0usize;
        ask!(c"PMPI_Win_get_group", window, &raw mut group).map(|()| Self(group))
    }

    pub fn world_of_session(session: usize) -> Option<Self> {
        let mut group = 0usize;
        ask!(c"PMPI_Group_from_session_pset", session, c"mpi://WORLD".as_ptr(), &raw mut group).map(|()| Self(group))
    }

    pub fn handle(&self) -> usize {
        self.0
    }

    pub fn own_place(&self) -> Option<Place> {
        let mut rank = 0u32;
        ask!(c"PMPI_Group_rank", self.0, &raw mut rank)?;
        Some(Place { rank, size: group_size(self.0)? })
    }

    /// The ranks in this group of up to `most` evenly spaced members of another, the first among
    /// them. `None` if one is not in this group.
    pub fn ranks_of(&self, other: usize, most: u32) -> Option<Vec<u32>> {
        let size = group_size(other)?;
        let asked: Vec<u32> = (0..size).step_by(size.div_ceil(most).max(1) as usize).collect();
        let mut ranks = vec![0i32; asked.len()];
        if !asked.is_empty() {
            ask!(c"PMPI_Group_translate_ranks", other, asked.len(), asked.as_ptr(), self.0, ranks.as_mut_ptr())?;
        }
        ranks.into_iter().map(|rank| rank.try_into().ok()).collect()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        ask!(c"PMPI_Group_free", &raw mut self.0);
    }
}

pub fn group_size(group: usize) -> Option<u32> {
    let mut size = 0u32;
    ask!(c"PMPI_Group_size", group, &raw mut size).map(|()| size)
}

/// Entry `index` of an array that the program passed.
///
/// # Safety
/// The array must be that long.
#[inline(always)]
pub unsafe fn element<T: Copy>(array: usize, index: usize) -> T {
    // SAFETY: by the contract above.
    unsafe { std::ptr::with_exposed_provenance::<T>(array).add(index).read_unaligned() }
}

/// A string that the program passed.
///
/// # Safety
/// MPI must have accepted it.
pub unsafe fn text<'a>(string: usize) -> &'a [u8] {
    // SAFETY: MPI takes only C strings.
    if string == 0 { &[] } else { unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(string)) }.to_bytes() }
}

fn library_version() -> Option<String> {
    let (mut version, mut length) = (vec![0u8; abi::LONGEST_VERSION + 1], 0i32);
    ask!(c"PMPI_Get_library_version", version.as_mut_ptr(), &raw mut length)?;
    Some(CStr::from_bytes_until_nul(&version).ok()?.to_string_lossy().into_owned())
}

/// Only a version text's start is trusted: a translation layer quotes the library beneath it.
fn describe(version: &str) -> Library {
    const MAKERS: &[(&str, &str, Family)] = &[
        ("Open MPI", "Open MPI", Family::OpenMpi),
        ("MPICH", "MPICH", Family::Mpich),
        ("MVAPICH", "MVAPICH", Family::Mpich),
        ("MPI VERSION : CRAY MPICH", "Cray MPICH", Family::Mpich),
        ("Intel(R) MPI", "Intel MPI", Family::Intel),
    ];
    let words: Vec<&str> = version.lines().next().unwrap_or_default().split_whitespace().collect();
    let first_line = words.join(" ");
    let number = words.iter().map(|word| word.trim_matches(['v', ','])).find(|word| word.starts_with(char::is_numeric));
    let device = version.lines().find(|line| line.contains(" Device")).and_then(|line| line.rsplit(':').next());
    match MAKERS.iter().find(|(start, ..)| first_line.starts_with(start)) {
        Some(&(_, maker, family)) => Library {
            family,
            name: format!("{maker} {}", number.unwrap_or_default()),
            fabric: device.unwrap_or_default().trim().into(),
        },
        None => Library { name: first_line.chars().take(60).collect(), ..Library::default() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_texts_name_the_library() {
        let summary = |text| {
            let library = describe(text);
            (library.family, library.name, library.fabric)
        };
        assert_eq!(
            summary("Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4"),
            (Family::OpenMpi, "Open MPI 4.1.4".into(), String::new())
        );
        assert_eq!(
            summary("MPICH Version:\t4.0.2\nMPICH ABI:\t14:2:2\nMPICH Device:\tch4:ofi\n"),
            (Family::Mpich, "MPICH 4.0.2".into(), "ofi".into())
        );
        assert_eq!(summary("MPI VERSION    : CRAY MPICH version 8.1.28.15 (ANL base 3.4a2)").1, "Cray MPICH 8.1.28.15");
        assert_eq!(summary("MPItrampoline 5.3\nMPICH Version:\t4.0.2").0, Family::Other);
    }
}
