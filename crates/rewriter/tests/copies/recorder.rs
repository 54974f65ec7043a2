//! A host that keeps all that it is told, for each thread.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{LazyLock, Mutex, Once};

use mpiscope_rewriter::{self as rewriter, Atomicity, Context, Host, Lane, Run, SiteId, SourceLine, Step, Treatment};

use crate::{library, modules};

#[derive(Default)]
pub struct Recording {
    pub result: usize,
    /// None is empty.
    pub runs: Vec<Run>,
    pub steps: Vec<(Step, usize)>,
    pub paths: Vec<(u32, Context)>,
    pub uncovered: Vec<&'static str>,
    pub has_used_thread_locals: bool,
    active: Vec<SiteId>,
}

thread_local! {
    pub static LANE: Lane = Lane::new().unwrap();
    static RECORDING: RefCell<Recording> = RefCell::default();
    /// Of all code that this thread has copied from now on.
    pub static ATOMICITY: Cell<Atomicity> = const { Cell::new(Atomicity::Plain) };
}

/// Exceptions to the rule that the test programs are watched, and all else runs as it is.
pub static TREATMENTS: LazyLock<Mutex<HashMap<usize, Treatment>>> = LazyLock::new(Mutex::default);

struct Recorder;

impl Host for Recorder {
    fn treatment(&self, target: usize) -> Treatment {
        TREATMENTS.lock().unwrap().get(&target).cloned().unwrap_or_else(|| match modules::around(target) {
            Some((module, name)) if name.ends_with("program.so") => Treatment::Watch(module),
            Some((module, _)) if modules::is_lazy_binder(target) => Treatment::Follow(module),
            _ => Treatment::Native,
        })
    }

    fn source(&self, _instruction: usize) -> SourceLine {
        SourceLine { line: 1, column: 0, atomicity: ATOMICITY.get() }
    }

    fn drain(&self) {
        disturb();
        LANE.with(|lane| {
            RECORDING.with_borrow_mut(|recording| lane.log().iter().for_each(|&run| recording.add(run)));
            lane.clear_log();
        });
    }

    fn name_path(&self, path: u32, at: &Context) {
        disturb();
        RECORDING.with_borrow_mut(|recording| recording.paths.push((path, *at)));
        rewriter::mark_known(path);
    }

    fn synchronise(&self, step: Step, site: SiteId, address: usize, at: &Context) {
        disturb();
        assert!(rewriter::site(site).is_atomic && at.pc == rewriter::site(site).address);
        RECORDING.with_borrow_mut(|recording| recording.steps.push((step, address)));
    }

    fn note_uncovered(&self, _function: usize, why: &'static str) {
        RECORDING.with_borrow_mut(|recording| recording.uncovered.push(why));
    }
}

/// Changes what any host may change: `errno`, and vector registers.
fn disturb() {
    std::hint::black_box(vec![0x5a_u8; std::hint::black_box(300)].clone());
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has it, and the registers are declared.
        unsafe { std::arch::asm!("vzeroall", clobber_abi("C")) };
    }
    // SAFETY: it only fails.
    unsafe { libc::close(-1) };
}

pub fn attach() {
    static START: Once = Once::new();
    START.call_once(|| rewriter::start(&Recorder).unwrap());
    LANE.with(Lane::attach);
}

/// Calls the function's copy.
pub fn record(function: usize, arguments: &[usize]) -> Recording {
    attach();
    LANE.with(Lane::clear_thread_locals);
    let result = library::call(rewriter::entry(function), arguments);
    Recorder.drain();
    let mut recording = Recording { result, ..RECORDING.take() };
    LANE.with(|lane| {
        for site in std::mem::take(&mut recording.active) {
            assert_eq!(lane.peek(site).unwrap().site, site);
            let run = lane.close(site);
            assert_ne!(run.first, 0, "the site has become active");
            recording.add(run);
        }
        recording.has_used_thread_locals = lane.has_used_thread_locals();
    });
    recording
}

pub fn addresses(run: &Run) -> impl Iterator<Item = usize> + use<> {
    let (span, Run { first, stride, .. }) = (run.next.wrapping_sub(run.first) as isize, *run);
    assert!(span.checked_rem(stride).unwrap_or(span) == 0 && span.checked_div(stride).unwrap_or(0) >= 0, "{run:x?}");
    (0..span.checked_div(stride).unwrap_or(1)).map(move |index| first.wrapping_add_signed(index * stride))
}

impl Recording {
    fn add(&mut self, run: Run) {
        if run.first == 0 {
            self.active.push(run.site);
        } else if addresses(&run).next().is_some() {
            self.runs.push(run);
        }
    }

    /// The offsets of the bytes within `memory` that have been logged as written, or else as read.
    pub fn bytes(&self, writes: bool, memory: &Range<usize>) -> BTreeSet<usize> {
        let runs = self.runs.iter().filter(|run| rewriter::site(run.site).writes == writes);
        let bytes =
            runs.flat_map(|run| addresses(run).flat_map(|at| at..at + usize::from(rewriter::site(run.site).width)));
        bytes.filter(|byte| memory.contains(byte)).map(|byte| byte - memory.start).collect()
    }

    /// A read need not be logged if its bytes are also written.
    #[track_caller]
    pub fn assert_exactly(&self, memory: &Range<usize>, read: &BTreeSet<usize>, written: &BTreeSet<usize>, what: &str) {
        assert_eq!(&self.bytes(true, memory), written, "written by {what}");
        let logged = self.bytes(false, memory);
        assert_eq!(&logged - written, read - written, "read by {what}");
        assert!(logged.is_subset(read), "read by {what}");
    }
}

pub fn range_of<T>(elements: &[T]) -> Range<usize> {
    elements.as_ptr() as usize..elements.as_ptr_range().end as usize
}

/// The offsets of the bytes of these elements.
pub fn bytes_of(elements: impl IntoIterator<Item = usize>, size: usize) -> BTreeSet<usize> {
    elements.into_iter().flat_map(|index| index * size..(index + 1) * size).collect()
}
