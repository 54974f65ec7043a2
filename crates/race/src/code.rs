//! The detector as the rewriter sees it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, OnceLock};

use record::Frame;
use record::races::Blindness;
use rewriter::{Context, Host, SiteId, SourceLine, Step, Treatment};
use rustc_hash::FxHashMap;
use stacks::{Images, ModuleTable};
use symbols::Atomics;

use crate::history::Origin;
use crate::modules::{Role, role};
use crate::order::meetings::{self, FENCES};
use crate::thread::{self, Turn};
use crate::{hooks, report};

/// The loader's routine that binds a lazy import, and then jumps to it. Copying it keeps the callee in copies.
pub static LAZY_BINDER: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Sources {
    modules: ModuleTable,
    atomics: FxHashMap<u32, Atomics>,
}

static IMAGES: LazyLock<Mutex<Images>> = LazyLock::new(Mutex::default);
static SOURCES: LazyLock<Mutex<Sources>> = LazyLock::new(Mutex::default);
static HAS_STARTED: OnceLock<bool> = OnceLock::new();

struct Detector;

/// Before the first use of copies. Returns whether they can be made.
#[inline]
pub fn start() -> bool {
    let start = || {
        crate::PROBE.get().inspect(|probe| (probe.observe)());
        let started = rewriter::start(&Detector);
        started.inspect_err(|error| crate::give_up(&format!("its start, as code cannot be generated: {error}"))).is_ok()
    };
    crate::is_on() && *HAS_STARTED.get_or_init(start)
}

pub fn has_started() -> bool {
    HAS_STARTED.get() == Some(&true)
}

pub fn source(instruction: usize) -> SourceLine {
    let read = || {
        let sources = &mut *SOURCES.lock().ok()?;
        let Frame::Native { module, address } = sources.modules.frame(instruction)? else { return None };
        let open = || Atomics::open(&sources.modules.modules()[module as usize]);
        Some(sources.atomics.entry(module).or_insert_with(open).source(address))
    };
    crate::is_on().then(|| crate::guarded(read)).flatten().flatten().unwrap_or_default()
}

impl Host for Detector {
    fn treatment(&self, target: usize) -> Treatment {
        if let Some(hook) = hooks::standing_in_for(target) {
            return Treatment::Redirect(hook);
        }
        let Some(mut images) = crate::is_on().then(|| IMAGES.lock().ok()).flatten() else { return Treatment::Native };
        images.refresh();
        let Some(image) = images.containing(target).filter(|image| image.code.contains(&target)) else {
            return Treatment::Native;
        };
        let module =
            rewriter::Module { range: image.range.clone(), code: image.code.clone(), eh_frame_hdr: image.eh_frame_hdr };
        match role(image) {
            Role::Watched => Treatment::Watch(module),
            Role::Followed => Treatment::Follow(module),
            _ if target == LAZY_BINDER.load(Relaxed) => Treatment::Follow(module),
            _ => Treatment::Native,
        }
    }

    fn source(&self, instruction: usize) -> SourceLine {
        source(instruction)
    }

    fn awaits_condition(&self, function: usize) -> bool {
        hooks::awaits_condition(function)
    }

    fn drain(&self) {
        if thread::with(None, |turn| turn.drain()).is_none() {
            thread::current().inspect(|thread| thread.lane.clear_log());
        }
    }

    fn name_path(&self, path: u32, at: &Context) {
        if thread::with(Some(*at), |turn| turn.name_path(path, 1)).is_none() {
            rewriter::mark_known(path);
        }
    }

    fn synchronise(&self, step: Step, site: SiteId, address: usize, at: &Context) {
        thread::with(Some(*at), |turn| turn.synchronise(step, site, address));
    }

    fn note_uncovered(&self, function: usize, why: &'static str) {
        if crate::is_on() {
            report::uncovered(Some(function), Blindness::NotRewritten(why.into()));
        }
    }
}

impl Turn<'_> {
    fn synchronise(&mut self, step: Step, site: SiteId, address: usize) {
        if self.is_alone() {
            return;
        }
        let instruction = rewriter::site(site);
        let access = |turn: &mut Self| {
            let path = turn.thread.lane.path();
            if !rewriter::is_known(path) {
                turn.name_path(path, 1);
            }
            turn.access(Origin { path, site }, address..address + usize::from(instruction.width));
        };
        match step {
            Step::Release => {
                access(self);
                self.release(meetings::at(address));
            }
            Step::Acquire => {
                self.acquire(meetings::at(address));
                FENCES.acquire(self);
                self.may_have_drawn_lots();
                if !instruction.writes {
                    access(self);
                }
            }
            Step::Poll => {
                self.acquire_everything();
                report::uncovered(Some(instruction.address), Blindness::SpinWait);
            }
            Step::Fence => self.fence(),
        }
    }
}
