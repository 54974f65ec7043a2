//! Call paths as the program's author knows them: without MPI's frames and the runtime's.

use std::sync::Arc;

use finding::{Location, Place, Ranks, SitePath};
use model::{Job, Message, Rank};
use mpi_api::modules::Owner;
use record::{Code, Frame, Module, Process, Site, SiteId, Stacks, ThreadStack};
use rustc_hash::FxHashSet;
use symbols::Symbolizer;

use super::Scene;
use crate::threads::{self, Role, owner_of};

/// Frames beyond these are not resolved.
const LONGEST_PATH: usize = 48;

/// A path, and what its first line calls.
#[derive(Default)]
pub struct Path {
    /// A function of the system's, such as `sleep`.
    pub callee: Option<Location>,
    pub lines: Vec<Location>,
}

fn is_plumbing(location: &Location) -> bool {
    let file = location.file.as_deref().unwrap_or_default();
    file.contains("/mpi4py/") || file.starts_with("<frozen ") || file.ends_with("/runpy.py")
}

/// Bindings and wrappers that were compiled into the program.
fn is_mpi_function(location: &Location) -> bool {
    let name = location.function.as_deref().unwrap_or_default();
    name.starts_with("MPI::")
        || name.starts_with("MPI_") && mpi_api::procedures().any(|procedure| procedure.name == name)
}

fn own_lines(symbols: &Symbolizer, modules: &[Module], frames: &[Frame]) -> Vec<Location> {
    let own = frames.iter().filter(|frame| owner_of(modules, frame) == Owner::Program).take(LONGEST_PATH);
    let mut lines: Vec<Location> = own.flat_map(|frame| symbols.resolve(modules, frame)).collect();
    lines.retain(|line| !is_plumbing(line));
    lines.drain(..lines.iter().take_while(|line| is_mpi_function(line)).count());
    let is_named = |line: &Location, name| line.function.as_deref() == Some(name);
    // The C runtime calls `main` through `_start`, and gfortran's `main` is not the author's.
    let is_start =
        |modules, frames: &[Frame]| matches!(frames, [.., runtime, _] if owner_of(modules, runtime) == Owner::System);
    if lines.last().is_some_and(|last| last.line.is_none()) && is_start(modules, frames) {
        lines.pop_if(|last| last.function.is_none() || is_named(last, "_start"));
    }
    if lines.len() > 1 {
        let is_fortran = |line: &Location| {
            line.file
                .as_ref()
                .is_some_and(|file| file.rsplit('.').next().is_some_and(|end| end.starts_with(['f', 'F'])))
        };
        lines.pop_if(|last| is_named(last, "main") && is_fortran(last));
    }
    lines
}

/// Each call site of a job, from the program's own line on.
pub fn site_paths(job: &Job, symbols: &Symbolizer, is_known: impl Fn(u64) -> bool) -> Vec<SitePath> {
    let (mut codes, mut keys) = (FxHashSet::default(), FxHashSet::default());
    let codes = job.processes().map(|process| &process.code).filter(|code| codes.insert(Arc::as_ptr(code)));
    let sites = codes.flat_map(|code| code.sites.iter().map(move |site| (code, site)));
    let resolve = |(code, site): (&Arc<Code>, &Site)| {
        let mut path = own_lines(symbols, &code.modules, &site.frames);
        path.drain(..first_own(&path).unwrap_or(0));
        SitePath { key: site.key, path }
    };
    sites.filter(|(_, site)| !is_known(site.key) && keys.insert(site.key)).map(resolve).collect()
}

impl Scene<'_, '_> {
    pub fn site_path(&self, process: &Process, site: SiteId) -> Vec<Location> {
        let frames = process.code.sites.get(site as usize).map_or(&[][..], |site| &site.frames);
        let lines = own_lines(self.symbols, &process.code.modules, frames);
        // Python's lines are not always at hand during a call; a look then finds them.
        let script = || {
            let caller = process.recording.threads.iter().find(|thread| thread.site == site)?;
            let thread = process.stacks.as_ref()?.threads.iter().find(|thread| thread.tid == caller.tid)?;
            threads::call_of(process, caller.tid).map(|_| own_lines(self.symbols, &[], &thread.script))
        };
        if lines.is_empty() { script().unwrap_or_default() } else { lines }
    }

    /// Where a thread is. Frames inside an MPI call are left out.
    pub fn thread_path(&self, process: &Process, stacks: &Stacks, thread: &ThreadStack) -> Path {
        let modules = &stacks.modules;
        let owners: Vec<Owner> = thread.frames.iter().map(|frame| owner_of(modules, frame)).collect();
        let role = threads::role(process, stacks, thread);
        if role == Role::Background {
            return Path {
                callee: None,
                lines: thread.frames.iter().map(|frame| self.symbols.name(modules, frame)).collect(),
            };
        }
        if let Some(call) = threads::call_of(process, thread.tid).filter(|_| role == Role::InMpi) {
            return Path { callee: None, lines: self.site_path(process, call.site) };
        }
        let interpreter = owners.iter().position(|&owner| owner == Owner::Python).filter(|_| !thread.script.is_empty());
        let native = &thread.frames[..interpreter.unwrap_or(owners.len())];
        let foreign = owners.iter().take_while(|owner| ![Owner::Program, Owner::Python].contains(owner)).count();
        let is_detectors = |frame: &Frame| matches!(frame, Frame::Native { module, .. } if modules.get(*module as usize).is_some_and(threads::is_detector));
        let callee = thread.frames[..foreign].iter().rfind(|frame| !is_detectors(frame));
        let callee = callee.map(|frame| self.symbols.name(modules, frame));
        let callee = callee
            .and_then(|callee| Some(Location { function: Some(public_name(callee.function.as_deref()?)), ..callee }));
        let lines = [own_lines(self.symbols, modules, native), own_lines(self.symbols, &[], &thread.script)].concat();
        // After `main` has returned, the runtime's own frames tell nothing.
        let has_left_main = lines.is_empty() && owners.last() == Some(&Owner::Program);
        Path { callee: callee.filter(|_| !has_left_main), lines }
    }

    /// The call that a rank makes at a site.
    pub fn place(
        &self,
        ranks: impl IntoIterator<Item = Rank>,
        process: &Process,
        site: SiteId,
        label: String,
    ) -> Place {
        place(ranks.into_iter().collect(), model::procedure(process, site), self.site_path(process, site), label)
    }

    /// A call that is not MPI's, without the lines of the C++ library's headers that it went through.
    pub fn frames_place(&self, modules: &[Module], frames: &[Frame], label: String) -> Place {
        let mut path = own_lines(self.symbols, modules, frames);
        let is_library = |line: &Location| line.file.as_ref().is_some_and(|file| file.contains("/include/c++/"));
        path.drain(..path.iter().position(|line| !is_library(line)).unwrap_or(0));
        place(Ranks::default(), "", path, label)
    }

    /// An access or a call that the race detector has seen.
    pub fn observed_place(&self, modules: &[Module], frames: &[Frame], label: String) -> Place {
        let mut path = named_regions(own_lines(self.symbols, modules, frames));
        // `std::thread` starts a thread through half a dozen functions.
        path.truncate(path.iter().rposition(|line| !is_installed(line)).map_or(path.len(), |outermost| outermost + 1));
        let inside = first_own(&path).filter(|&own| own > 0).map(|own| path.drain(..own).next_back());
        let label = match inside.flatten() {
            Some(Location { line: None, file: Some(_), .. }) => {
                format!("{label}, in code that was optimised out of its line")
            }
            Some(Location { function: Some(name), .. } | Location { module: Some(name), .. }) => {
                format!("{label}, inside {}", without_arguments(&name))
            }
            _ => label,
        };
        Place { label, path, ..Place::default() }
    }

    /// Where a message was sent.
    pub fn sending(&self, message: &Message, label: String) -> Option<Place> {
        Some(self.place([message.source], self.job.process(message.source)?, message.site?, label))
    }

    /// The same, for so many messages that no receive has taken.
    pub fn left_lying(&self, (message, count): (&Message, u64)) -> Option<Place> {
        self.sending(message, format!("{}: not received", self.describe_message(message, count)))
    }

    pub fn thread_place(
        &self,
        ranks: &[Rank],
        process: &Process,
        stacks: &Stacks,
        thread: &ThreadStack,
        label: String,
    ) -> Place {
        let Path { callee, lines } = self.thread_path(process, stacks, thread);
        let callee = match threads::call_of(process, thread.tid)
            .filter(|_| threads::role(process, stacks, thread) == Role::InMpi)
        {
            Some(call) => model::procedure(process, call.site).to_owned(),
            None => callee.and_then(|callee| callee.function).unwrap_or_default(),
        };
        place(ranks.iter().copied().collect(), &callee, lines, label)
    }

    /// The shortest way to point at a site: `solver.c:19`.
    pub fn position(&self, process: &Process, site: SiteId) -> Option<Location> {
        let mut path = self.site_path(process, site);
        let own = first_own(&path).unwrap_or(0);
        (own < path.len()).then(|| path.swap_remove(own))
    }
}

fn is_installed(line: &Location) -> bool {
    line.file.as_ref().is_some_and(|file| file.starts_with("/usr/include/") || file.contains("/include/c++/"))
}

/// `std::vector<int, std::allocator<int> >::push_back` as `std::vector::push_back`.
fn without_arguments(function: &str) -> String {
    let (name, operator) = function.split_at(function.find("operator").unwrap_or(function.len()));
    let mut depth = 0;
    let is_outside = |character: &char| {
        depth += i32::from(*character == '<') - i32::from(*character == '>');
        depth == 0 && *character != '>'
    };
    name.chars().filter(is_outside).chain(operator.chars()).collect()
}

fn has(line: &Location, part: &str) -> bool {
    line.function.as_deref().is_some_and(|name| name.contains(part))
}

/// Whether it lies in a function that Clang has made of an OpenMP construct.
pub fn is_outlined(line: &Location) -> bool {
    has(line, "omp_outlined") || has(line, "omp_task_entry")
}

/// Clang moves the body of an OpenMP construct into nameless functions. They become one frame, which is named after
/// the function that holds the region, as GCC's is.
fn named_regions(lines: Vec<Location>) -> Vec<Location> {
    let is_wrapper_of = |inner: &Location, outer: &Location| {
        is_outlined(inner) && (has(outer, "omp_task_entry") || has(inner, "debug__") && is_outlined(outer))
    };
    let mut named: Vec<Location> = Vec::new();
    for group in lines.chunk_by(is_wrapper_of).rev() {
        let mut line = group[0].clone();
        if group.iter().any(|line| has(line, "omp_task_entry")) {
            line.function = Some("an OpenMP task".into());
        } else if is_outlined(&line) {
            let holder =
                named.last().filter(|caller| caller.file == line.file).and_then(|caller| caller.function.clone());
            line.function = holder.or(Some("an OpenMP region".into()));
        }
        named.push(line);
    }
    named.reverse();
    named
}

/// The innermost line that the program's author can change, or else the innermost that is known.
fn first_own(path: &[Location]) -> Option<usize> {
    let is_own = |line: &Location| line.line.is_some() && !is_installed(line);
    path.iter().position(is_own).or_else(|| path.iter().position(|line| line.line.is_some()))
}

/// A library without lines, or an installed header, is not the answer: the place is the line that calls into it.
fn place(ranks: Ranks, callee: &str, mut path: Vec<Location>, mut label: String) -> Place {
    let mut callee = callee.to_owned();
    if let Some(own @ 1..) = first_own(&path) {
        let entry = &path[own - 1];
        let through = entry.function.clone().or(entry.module.clone()).unwrap_or_default();
        label = if callee.is_empty() {
            format!("{label}, in {through}")
        } else {
            format!("{label} ({callee} in {through})")
        };
        callee = through;
        path.drain(..own);
    }
    Place { ranks, label, callee, path, aside: false }
}

/// glibc's symbol tables often give an internal alias, such as `__sleep`.
fn public_name(name: &str) -> String {
    let name = name.split('@').next().unwrap_or(name);
    ["__GI_", "__libc_", "_IO_"]
        .iter()
        .fold(name, |name, prefix| name.trim_start_matches(prefix))
        .trim_start_matches('_')
        .to_owned()
}
