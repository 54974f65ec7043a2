//! MPI_T: the variables that a run sets and samples, the program's own use of them, and the answers for `vars`.
//!
//! Starting MPI_T makes Open MPI load all its components, so the probe does that only for `--cvar` and `--pvar`.

mod inquiry;
mod interface;
mod sampler;
mod settings;
pub mod usage;
mod values;

use std::sync::OnceLock;

use record::node::{self, Run};
use record::variables::Wishes;

use crate::library::Mpi;
use crate::lifecycle::Probe;
use interface::Interface;

pub use sampler::stop as stop_sampling;

/// As for any mistake on mpiscope's command line.
const STATUS_REFUSED: i32 = 2;
/// The names and values in an identity, which has little room.
const IDENTITY_BYTES: usize = 6 << 10;

/// MPI_T, which stays open until the process ends: Open MPI 4 crashes if it is closed after `MPI_Finalize`.
struct Held {
    interface: &'static Interface,
    wishes: Wishes,
    thread_level: Option<i32>,
    /// Each of the settings, as the library spells it.
    set: Vec<(String, String)>,
}

static HELD: OnceLock<Option<Held>> = OnceLock::new();

fn interface() -> Option<&'static Interface> {
    static INTERFACE: OnceLock<Option<Interface>> = OnceLock::new();
    INTERFACE.get_or_init(|| Mpi::detect().ok().map(|mpi| Interface::of(&mpi))).as_ref()
}

/// Carries out `--cvar` before the process first starts MPI or MPI_T, or ends the process.
/// Returns the thread level of MPI_T, if the probe has started it.
pub fn hold() -> Option<i32> {
    let open = || {
        let wishes =
            Some(Wishes::from_environment()).filter(|it| !it.is_empty() && Run::from_environment().is_some())?;
        let opened = interface().ok_or_else(|| "mpiscope does not know the library".to_owned());
        let (interface, thread_level) = match opened.and_then(|interface| Ok((interface, interface.open()?))) {
            Ok(opened) => opened,
            Err(error) if wishes.settings.is_empty() => {
                node::note_unobserved(&format!("--pvar samples nothing, as MPI_T does not start: {error}"));
                return None;
            }
            Err(error) => refuse(&format!("MPI_T does not start: {error}")),
        };
        interface.keep_variables_loaded();
        let set = wishes.settings.iter().map(|(name, value)| settings::set(interface, name, value));
        let set = set.collect::<Result<_, _>>().unwrap_or_else(|reason| refuse(&reason));
        Some(Held { interface, wishes, thread_level, set })
    };
    HELD.get_or_init(open).as_ref()?.thread_level
}

/// The job must not run without a setting that the user relies on.
fn refuse(reason: &str) -> ! {
    node::note_unobserved(&format!("--cvar: {reason}"));
    // SAFETY: it takes no pointer. The program's exit handlers might call MPI, which has not started.
    unsafe { libc::_exit(STATUS_REFUSED) }
}

/// Once MPI runs: reads the settings back, and begins to sample.
pub fn mpi_started(probe: &'static Probe, world_size: Option<u32>) {
    let Some(held) = HELD.get().and_then(Option::as_ref) else { return };
    for (name, value) in &held.set {
        let now = held.interface.control_variable_named(name).and_then(|it| held.interface.read(&it.variable).ok());
        if now.as_ref() != Some(value) && !usage::has_written(name) {
            let now = now
                .map_or("has dropped it, as it does not use that component".into(), |now| format!("has made it {now}"));
            node::note_unobserved(&format!("--cvar: {name} was set to {value}, but MPI_Init {now}"));
        }
    }
    if !held.wishes.sampled.is_empty() {
        sampler::start(held, probe, world_size);
    }
}

/// Those that `--cvar` or the program has written, by name. While MPI_T is held, with their present values.
pub fn control_variables() -> Vec<(String, String)> {
    let held = HELD.get().and_then(Option::as_ref);
    let mut all: std::collections::BTreeMap<_, _> =
        held.iter().flat_map(|held| held.set.clone()).chain(usage::written()).collect();
    if let Some(Held { interface, .. }) = held {
        for (name, value) in &mut all {
            if let Some(now) = interface.control_variable_named(name).and_then(|it| interface.read(&it.variable).ok()) {
                *value = now;
            }
        }
    }
    let mut room = IDENTITY_BYTES;
    let fits = |(name, value): &(String, String)| {
        room.checked_sub(name.len() + value.len() + 8).map(|left| room = left).is_some()
    };
    all.into_iter().filter(fits).collect()
}
