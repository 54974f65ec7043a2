//! What debuggers need: where to look in a rank, and the stacks of a job that has no recording.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use finding::{MergedStack, Occasion};
use model::{Job, Model};
use mpi_api::modules::Owner;
use record::{Code, Frame, Module, Phase, Process, Site, Thread, Wait};
use rustc_hash::FxBuildHasher;
use symbols::Symbolizer;

use crate::diagnosis::{Evidence, Examination};
use crate::scene::Scene;
use crate::threads::{self, Company, owner_of};

/// The thread on which a debugger should start.
pub fn thread_of_interest(process: &Process) -> u32 {
    let held = process.watch.hold.as_ref().map(|hold| hold.tid);
    let calling = || {
        let call = process.recording.threads.iter().find(|thread| thread.wait != Wait::Outside)?;
        (threads::company(process) != Company::Working).then_some(call.tid)
    };
    let telling = || Some(threads::telling_thread(process, process.stacks.as_deref()?)?.tid);
    held.or_else(calling).or_else(telling).unwrap_or(process.identity.pid)
}

/// For a process of which only the stacks are known: adds the MPI calls that they show, as the probe would have.
pub fn infer_calls(process: &mut Process, symbols: &Symbolizer) {
    let Some(stacks) = process.stacks.as_mut().map(Arc::make_mut) else { return };
    let mut code = Code { modules: stacks.modules.clone(), ..Code::default() };
    for thread in &mut stacks.threads {
        let Some((procedure, depth)) = call_in(&code.modules, &thread.frames, symbols) else { continue };
        let frames = std::mem::take(&mut thread.frames).split_off(depth + 1);
        let site = code.sites.len() as u32;
        process.recording.threads.push(Thread { tid: thread.tid, site, wait: Wait::Opaque, ..Thread::default() });
        code.sites.push(Site { key: site_key(procedure, &code.modules, &frames), procedure: procedure.into(), frames });
    }
    (process.code, process.recording.phase) = (Arc::new(code), Phase::Running);
}

/// The outermost MPI procedure on a stack, and its depth.
fn call_in(modules: &[Module], frames: &[Frame], symbols: &Symbolizer) -> Option<(&'static str, usize)> {
    let named = frames.iter().enumerate().rev().find_map(|(depth, frame)| {
        let function = symbols.name(modules, frame).function?.to_lowercase();
        let function = function.trim_end_matches('_').trim_end_matches("_f08ts").trim_end_matches("_f08");
        let stem = function.strip_prefix('p').unwrap_or(function).strip_prefix("mpi_")?;
        Some((mpi_api::procedures().find(|known| known.name["MPI_".len()..].eq_ignore_ascii_case(stem))?.name, depth))
    });
    // A procedure that ends in a jump leaves no frame.
    named.or_else(|| {
        let depth = frames.iter().rposition(|frame| owner_of(modules, frame) == Owner::Mpi)?;
        frames[depth..].iter().any(|frame| owner_of(modules, frame) == Owner::Program).then_some(("MPI", depth))
    })
}

fn site_key(procedure: &str, modules: &[Module], frames: &[Frame]) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    procedure.hash(&mut hasher);
    for frame in frames {
        if let Frame::Native { module, address } = *frame {
            (modules.get(module as usize).map(Module::file_name), address).hash(&mut hasher);
        }
    }
    hasher.finish()
}

/// Without a verdict.
pub fn merged_stacks(job: &Job, symbols: &Symbolizer) -> Vec<MergedStack> {
    let model = Model::new(job);
    let examination = Examination::new(&model, Evidence::Look { earlier: None }, Occasion::Live, Duration::MAX);
    Scene::new(&examination, symbols).merged_stacks(&[])
}
