//! Tells the calls that a Fortran binding makes for itself from those that it passes on.
//!
//! It builds datatypes for array sections, and asks how long arrays of counts are. Those calls are
//! recorded and checked like any other, but are not counted as the program's.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use mpi_api::base_name;
use mpi_api::modules::Owner;

use crate::entry::Entry;
use crate::loader;

const RECENT: usize = 512;
/// What the names of the procedures begin with that bindings use for themselves.
const HELPERS: [&str; 8] = [
    "MPI_Type_",
    "MPI_Comm_size",
    "MPI_Comm_rank",
    "MPI_Comm_remote_size",
    "MPI_Comm_test_inter",
    "MPI_Cartdim_get",
    "MPI_Topo_test",
    "MPI_Dist_graph_neighbors_count",
];

/// Twice a return address, plus one if its call is a binding's own.
static VERDICTS: [AtomicUsize; RECENT] = [const { AtomicUsize::new(0) }; RECENT];

#[inline]
pub fn is_own_call(entry: Entry, return_address: usize) -> bool {
    let recent = &VERDICTS[return_address % RECENT];
    let mut verdict = recent.load(Ordering::Relaxed);
    if verdict & !1 != return_address << 1 {
        verdict = return_address << 1 | usize::from(judge(entry, return_address));
        recent.store(verdict, Ordering::Relaxed);
    }
    verdict & 1 == 1
}

/// A call that is passed on comes from a function that is named after it.
#[inline(never)]
fn judge(entry: Entry, return_address: usize) -> bool {
    static KNOWN: Mutex<BTreeMap<usize, bool>> = Mutex::new(BTreeMap::new());
    let name = base_name(entry.name());
    let ask_loader = || {
        loader::is_in(Owner::Binding, return_address)
            && !loader::symbol_name(return_address).to_lowercase().contains(&name["MPI_".len()..].to_lowercase())
    };
    // Waiting could deadlock with a constructor that calls MPI under the loader's lock.
    HELPERS.iter().any(|start| name.starts_with(start))
        && KNOWN
            .try_lock()
            .map_or_else(|_| ask_loader(), |mut known| *known.entry(return_address).or_insert_with(ask_loader))
}
