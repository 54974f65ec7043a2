//! The MPI compilers and launchers on PATH.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const HOW_TO_INSTALL: &str =
    "load your site's MPI module, or install one: `sudo apt install libopenmpi-dev openmpi-bin`";

/// Within a family, any launcher starts any program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    Mpich,
}

pub struct Tool {
    /// Such as `mpicc` or `mpirun.mpich`.
    pub name: String,
    pub path: PathBuf,
    pub family: Option<Family>,
}

impl Tool {
    pub fn family_name(&self) -> &'static str {
        match self.family {
            Some(Family::OpenMpi) => "Open MPI",
            Some(Family::Mpich) => "the MPICH family",
            None => "an unknown MPI",
        }
    }

    /// Such as `.mpich`: Debian and others install several MPIs side by side this way.
    fn suffix(&self) -> &str {
        self.name.find('.').map_or("", |dot| &self.name[dot..])
    }
}

/// Each list has the plain name, which is the user's default, first.
pub struct Installed {
    pub compilers: Vec<Tool>,
    pub launchers: Vec<Tool>,
}

impl Installed {
    pub fn find() -> Self {
        let compiler_family = |path: &Path| match answer(path, "--showme:version") {
            Some(text) if text.contains("Open MPI") => Some(Family::OpenMpi),
            _ => answer(path, "-show").filter(|text| text.contains("-lmpi")).map(|_| Family::Mpich),
        };
        let launcher_family = |path: &Path| {
            let text = answer(path, "--version")?;
            let names = [
                ("Open MPI", Family::OpenMpi),
                ("OpenRTE", Family::OpenMpi),
                ("HYDRA", Family::Mpich),
                ("Intel", Family::Mpich),
            ];
            names.into_iter().find(|(name, _)| text.contains(name)).map(|(_, family)| family)
        };
        let mut launchers = on_path("mpirun", launcher_family);
        if launchers.is_empty() {
            launchers = on_path("mpiexec", launcher_family);
        }
        Self { compilers: on_path("mpicc", compiler_family), launchers }
    }

    /// Each compiler with the launcher that fits it best.
    pub fn pairs(&self) -> impl Iterator<Item = (&Tool, &Tool)> {
        self.compilers.iter().filter_map(|compiler| {
            let fitting = self.launchers.iter().filter(|launcher| launcher.family == compiler.family);
            let distance = |launcher: &&Tool| {
                (launcher.path.parent() != compiler.path.parent(), launcher.suffix() != compiler.suffix())
            };
            Some((compiler, fitting.min_by_key(distance)?))
        })
    }
}

/// The programs called `stem` or `stem.something` that a shell would find.
fn on_path(stem: &str, family: impl Fn(&Path) -> Option<Family>) -> Vec<Tool> {
    let mut found = BTreeMap::new();
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.split('.').next() == Some(stem) && entry.path().is_file() {
                found.entry(name).or_insert(entry.path());
            }
        }
    }
    found.into_iter().map(|(name, path)| Tool { name, family: family(&path), path }).collect()
}

fn answer(program: &Path, flag: &str) -> Option<String> {
    let output =
        Command::new(program).arg(flag).stdin(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}
