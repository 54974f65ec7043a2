//! Answers `mpiscope vars`, in a child process that has loaded an MPI library for nothing else.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use record::variables::{ANSWER_FILE, Catalog, ControlVariable, INQUIRY_FILE, Inquiry, Trial, load, store};

use super::interface::Interface;
use super::settings;
use crate::library::{Mpi, ask};

/// Reads the inquiry in the folder, and leaves the answer there.
///
/// # Safety
/// `folder` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn mpiscope_inquire(folder: *const c_char) {
    // SAFETY: by the contract above.
    let folder = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(folder) }.to_bytes()));
    let answer = &folder.join(ANSWER_FILE);
    let interface = Mpi::detect().map(|mpi| Interface::of(&mpi));
    let opened = interface.and_then(|interface| open(&interface).map(|()| interface));
    let _ = match load(&folder.join(INQUIRY_FILE)) {
        Some(Inquiry::List { after_init }) => store(answer, &opened.and_then(|it| list(&it, after_init))),
        Some(Inquiry::Try { name, value, keeps_open }) => {
            store(answer, &opened.and_then(|it| try_lifetime(&it, &name, &value, keeps_open, answer)))
        }
        None => Ok(()),
    };
    let mut has_started = 0i32;
    if ask!(c"PMPI_Initialized", &raw mut has_started).is_some() && has_started != 0 {
        ask!(c"PMPI_Finalize", 0);
    }
}

fn open(interface: &Interface) -> Result<(), String> {
    interface.open().map(drop).map_err(|error| format!("MPI_T_init_thread fails: {error}"))
}

fn start_mpi() -> Result<(), String> {
    ask!(c"PMPI_Init", 0, 0).ok_or_else(|| "MPI_Init fails".into())
}

fn list(interface: &Interface, after_init: bool) -> Result<Catalog, String> {
    if after_init {
        interface.keep_variables_loaded();
        start_mpi()?;
    }
    let with_value = |known: ControlVariable| ControlVariable { value: interface.read(&known.variable).ok(), ..known };
    Ok(Catalog {
        library: interface.library.name.clone(),
        control_variables: interface.control_variables().map(with_value).collect(),
        performance_variables: interface.performance_variables(),
        categories: interface.categories(),
    })
}

/// Any call may crash, so what is known is stored before each.
fn try_lifetime(
    interface: &Interface,
    name: &str,
    value: &str,
    keeps_open: bool,
    answer: &Path,
) -> Result<Trial, String> {
    let before = settings::find(interface, name)?.variable;
    let mut trial = Trial {
        default: interface.read(&before).unwrap_or_default(),
        written: settings::set(interface, name, value)?.1,
        indices: [Some(before.index), None],
        counts: [Some(interface.control_count()), None],
        ..Trial::default()
    };
    let announce = |trial: &Trial, call: &str| {
        let _ = store(answer, &Ok::<_, String>(Trial { next_call: Some(call.into()), ..trial.clone() }));
    };
    if keeps_open {
        interface.keep_variables_loaded();
    } else {
        announce(&trial, "MPI_T_finalize");
        interface.close().map_err(|error| format!("MPI_T_finalize fails: {error}"))?;
    }
    announce(&trial, "MPI_Init");
    start_mpi()?;
    if !keeps_open {
        announce(&trial, "MPI_T_init_thread");
        open(interface)?;
    }
    announce(&trial, "MPI_T_cvar_get_index");
    trial.counts[1] = Some(interface.control_count());
    if let Some(after) = interface.control_variable_named(name) {
        trial.indices[1] = Some(after.variable.index);
        announce(&trial, "MPI_T_cvar_read");
        trial.found = interface.read(&after.variable).ok();
    }
    Ok(trial)
}
