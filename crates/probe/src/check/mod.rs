//! `mpiscope check` inside a rank: the call log, and the faults that one rank can see alone.
//!
//! Every call takes one path, which tables drive. Its arguments are judged once and become a [`plan::Plan`];
//! a call that repeats them only follows the plan. The [`Checker`] shares the recorder's lock.

mod arguments;
mod buffers;
mod checksums;
mod collectives;
mod constructors;
mod data;
mod datatypes;
mod epochs;
mod faults;
mod files;
mod forward;
mod handles;
mod left_overs;
mod log;
pub mod memory;
mod messages;
mod operations;
mod plan;
mod progress;
mod requests;
mod scopes;
mod spec;
mod standing;
mod tool_gap;
mod topologies;
mod watch;
mod windows;

use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use mpi_api::abi::LARGEST_STATUS;
use mpi_api::constants::Constants;
use record::Wait;
use record::node::Run;
use record::segment::{Annex, Segment};
use smallvec::SmallVec;

use crate::entry::Entry;
use crate::library::Mpi;
use crate::recorder::Call;
use crate::thread::Thread;
use crate::visit::{self, Hook};
use crate::{lifecycle, races};
use plan::Plan;
use spec::{Family, Form, Given, Name, Rule, SPECS, Spec};
pub use tool_gap::{Earlier, Stale, intercept_stale};

/// True until MPI starts, so that a call which comes too early is seen.
static MAY_CHECK: AtomicBool = AtomicBool::new(true);
static CHECKER: AtomicPtr<UnsafeCell<Checker>> = AtomicPtr::new(std::ptr::null_mut());

pub struct Checker {
    constants: Constants,
    log: log::Log,
    faults: faults::Faults,
    standing: standing::Standing,
    handles: handles::Handles,
    plans: plan::Plans,
    requests: requests::Requests,
    buffers: buffers::Buffers,
    memory: memory::Memory,
    messages: messages::Messages,
    windows: windows::Windows,
    watch: Option<Box<watch::Watch>>,
}

/// What a call carries from its start to its return.
#[derive(Default)]
struct Progress {
    /// `None` if an argument is invalid.
    plan: Option<Rc<Plan>>,
    begun: progress::Begun,
    /// The faults on which MPI's response is awaited.
    raised: SmallVec<[u16; 4]>,
    /// The handles that the call may overwrite, as they were.
    handles: Handles,
}

type Handles = SmallVec<[usize; 8]>;

/// What MPI was asked while the lock was not held.
enum Answer {
    Start(standing::Start),
    Scope(scopes::Description),
    Datatype(datatypes::Extents),
    /// A group's members, as ranks of a window.
    Members(Vec<u32>),
    GroupSize(u32),
    /// How many datatypes `MPI_Type_get_contents` has returned.
    Parts(i64),
}

#[inline(always)]
pub fn may_check() -> bool {
    MAY_CHECK.load(Ordering::Relaxed)
}

pub fn is_wanted() -> bool {
    Run::from_environment().is_some_and(|run| run.mode().checks())
}

/// Part of setting the probe up. Only a run under `check` or `races` has an annex.
pub fn set_up(mpi: &Mpi, segment: &'static Segment, annex: Option<&'static Annex>) {
    let Some(annex) = annex else { return MAY_CHECK.store(false, Ordering::Relaxed) };
    let checker = Checker {
        constants: match mpi.library.family {
            record::Family::Intel => Constants::of_intel(mpi.abi.kind),
            _ => Constants::of(mpi.abi.kind),
        },
        log: log::Log::new(&annex.ring),
        faults: faults::Faults::new(segment, annex),
        standing: standing::Standing::default(),
        handles: handles::Handles::new(mpi),
        plans: plan::Plans::new(),
        requests: requests::Requests::default(),
        buffers: buffers::Buffers::new(),
        memory: memory::Memory::new(),
        messages: messages::Messages::default(),
        windows: windows::Windows::default(),
        watch: races::watcher().map(|watcher| Box::new(watch::Watch::new(watcher))),
    };
    CHECKER.store(Box::into_raw(Box::new(UnsafeCell::new(checker))), Ordering::Release);
}

/// [`visit::intercept`], with the checks around the hook.
///
/// # Safety
/// `frame` must be the frame of the calling wrapper, and `words` the arguments of its procedure.
#[inline(never)]
pub unsafe fn intercept(entry: Entry, frame: *const usize, hook: &mut dyn Hook, words: &[i64]) -> i32 {
    let spec = &SPECS[entry.index()];
    if CHECKER.load(Ordering::Relaxed).is_null() && !spec.is_anytime && is_wanted() {
        lifecycle::start();
    }
    if let Some(watcher) = races::watcher().filter(|_| watch::is_of_interest(spec)) {
        // SAFETY: the contracts are the same.
        return unsafe { watch::intercept(watcher, entry, frame, hook, words) };
    }
    let mut room = Room::new();
    let mut checked = Checked::<_, ANY_PROCEDURE>::new(entry, hook, words, &mut room);
    // SAFETY: by this function's contract. The status is the program's, or room that outlives the call.
    unsafe {
        visit::intercept(entry, frame, &mut checked, &|checked| {
            forward::forward(entry.next(), spec, words, checked.status)
        })
    }
}

/// [`intercept`] for the procedure with this index, compiled for it alone.
///
/// # Safety
/// As for [`intercept`].
#[inline(never)]
pub unsafe fn intercept_known<const INDEX: usize, const WORDS: usize, H: Hook>(
    entry: Entry,
    frame: *const usize,
    hook: &mut H,
    words: &[i64; WORDS],
) -> i32 {
    let Some(thread) = Thread::idle_owner().filter(|thread| thread.probe().is_usual && races::watcher().is_none())
    else {
        // SAFETY: the contracts are the same.
        return unsafe { intercept(entry, frame, hook, words) };
    };
    let mut room = Room::new();
    let mut checked = Checked::<_, INDEX>::new(entry, hook, words, &mut room);
    // SAFETY: as in `intercept`.
    unsafe {
        visit::intercept_usual(
            thread,
            visit::Standing::Counted,
            entry,
            frame,
            &mut checked,
            #[inline(always)]
            |checked| forward::forward(entry.next(), &SPECS[INDEX], words, checked.status),
        )
    }
}

const ANY_PROCEDURE: usize = usize::MAX;

/// The parts of a [`Checked`] that are passed by address. Without them the compiler keeps it in registers.
struct Room {
    status: MaybeUninit<[u64; LARGEST_STATUS / 8]>,
    statuses: memory::StatusRoom,
    /// Its counted references may be dropped only under the lock, so that is done by hand.
    progress: ManuallyDrop<Progress>,
}

impl Room {
    #[inline(always)]
    fn new() -> Self {
        Self {
            status: MaybeUninit::uninit(),
            statuses: memory::StatusRoom::new(),
            progress: ManuallyDrop::new(Progress::default()),
        }
    }
}

/// `INDEX` is that of its procedure, or [`ANY_PROCEDURE`].
struct Checked<'a, H: Hook + ?Sized, const INDEX: usize> {
    checker: Option<&'static UnsafeCell<Checker>>,
    inner: &'a mut H,
    entry: Entry,
    words: &'a [i64],
    is_nested: bool,
    /// The call's site, from its start until its return.
    open_at: Option<u16>,
    /// What MPI gets as its status argument.
    status: usize,
    answer: Option<Box<Answer>>,
    room: &'a mut Room,
}

impl<'a, H: Hook + ?Sized, const INDEX: usize> Checked<'a, H, INDEX> {
    #[inline(always)]
    fn new(entry: Entry, inner: &'a mut H, words: &'a [i64], room: &'a mut Room) -> Self {
        // SAFETY: the pointer is null or comes from a leaked box.
        let checker = unsafe { CHECKER.load(Ordering::Acquire).as_ref() };
        let status = Self::spec(entry).status.map_or(0, |position| words[position] as usize);
        Self { checker, inner, entry, words, is_nested: false, open_at: None, status, answer: None, room }
    }

    #[inline(always)]
    fn spec(entry: Entry) -> &'static Spec {
        &SPECS[if INDEX == ANY_PROCEDURE { entry.index() } else { INDEX }]
    }

    #[inline(always)]
    fn given<'m>(&self, mpi: &'m Mpi, site: u16) -> Given<'m>
    where
        'a: 'm,
    {
        let Self { entry, words, is_nested, .. } = *self;
        Given { mpi, entry, spec: Self::spec(entry), words, site, is_nested }
    }
}

impl<H: Hook + ?Sized, const INDEX: usize> Drop for Checked<'_, H, INDEX> {
    #[inline(always)]
    fn drop(&mut self) {
        if let (Some(site), Some(checker)) = (self.open_at, self.checker)
            && let Some(thread) = Thread::current()
        {
            abandon(thread, checker, self.given(&thread.probe().mpi, site), self.room);
        }
    }
}

/// An error handler has thrown an exception, which is its way to return the error.
#[cold]
#[inline(never)]
fn abandon(thread: &Thread, checker: &UnsafeCell<Checker>, call: Given, room: &mut Room) {
    visit::with_recorder(thread, true, |_, _| {
        // SAFETY: the recorder's lock guards the checker.
        unsafe { &mut *checker.get() }.after_failure(&call, &mut room.progress);
        // SAFETY: `after` has not run, and the hook is being dropped.
        unsafe { ManuallyDrop::drop(&mut room.progress) };
    });
}

impl<H: Hook + ?Sized, const INDEX: usize> Hook for Checked<'_, H, INDEX> {
    #[inline(always)]
    fn prepare(&mut self, mpi: &Mpi) {
        let call = self.given(mpi, 0);
        let Some(checker) = self.checker.filter(|_| call.spec.family == Family::Epoch && call.has(Name::Group)) else {
            return self.inner.prepare(mpi);
        };
        // Both hooks ask MPI about the window and the group.
        let mut are_valid = false;
        Thread::current().inspect(|thread| {
            // SAFETY: the recorder's lock guards the checker.
            visit::with_recorder(thread, false, |_, _| are_valid = unsafe { &*checker.get() }.knows_all(&call));
        });
        if are_valid {
            self.answer = epochs::members(&call).map(|members| Box::new(Answer::Members(members)));
            self.inner.prepare(mpi);
        }
    }

    #[inline(always)]
    fn before(&mut self, recording: &mut Call) -> Wait {
        let wait = self.inner.before(recording);
        self.status = self.inner.status().unwrap_or(self.status);
        let Some(checker) = self.checker else { return wait };
        // SAFETY: the recorder's lock guards the checker.
        let checker = unsafe { &mut *checker.get() };
        self.open_at = Some(recording.site);
        self.is_nested = recording.thread_slot().depth > 0;
        let call = self.given(recording.mpi, recording.site);
        checker.before(&call, recording, &mut self.room.progress, self.answer.as_deref());
        if call.spec.family == Family::Probe && self.status == call.mpi.abi.status_ignore {
            self.status = self.room.status.as_mut_ptr().expose_provenance();
        } else if self.status == call.mpi.abi.status_ignore {
            self.status =
                checker.memory.statuses_for(&call, self.room.progress.plan.as_deref(), &mut self.room.statuses);
        }
        wait
    }

    #[inline(always)]
    fn inspect(&mut self, mpi: &Mpi) {
        self.inner.inspect(mpi);
        let call = self.given(mpi, 0);
        if self.checker.is_some() && (call.spec.changes_handles || call.spec.family == Family::Init) {
            self.answer = ask(&call).map(Box::new);
        }
    }

    #[inline(always)]
    fn after(&mut self, recording: &mut Call, succeeded: bool) {
        self.open_at = None;
        self.inner.after(recording, succeeded);
        let Some(checker) = self.checker else { return };
        let (call, answer) = (self.given(recording.mpi, recording.site), self.answer.as_deref());
        // SAFETY: the recorder's lock guards the checker.
        let checker = unsafe { &mut *checker.get() };
        if succeeded {
            checker.after(&call, recording, &mut self.room.progress, self.status, answer);
        } else {
            checker.after_failure(&call, &mut self.room.progress);
        }
        // SAFETY: this is the hook's last method.
        unsafe { ManuallyDrop::drop(&mut self.room.progress) };
    }

    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.inner.is_idle()
    }
}

/// Asks about what a call that succeeded has made.
fn ask(call: &Given) -> Option<Answer> {
    use mpi_api::constants::HandleKind::*;
    if call.spec.family == Family::Init {
        return standing::ask(call).map(Answer::Start);
    }
    if call.has(Name::ArrayOfDatatypes) {
        return datatypes::part_count(call.handle(Name::Datatype)).map(Answer::Parts);
    }
    call.spec.arguments.iter().find_map(|argument| match argument.rule {
        Rule::Made(Communicator) => scopes::describe_new(call, argument.name).map(Answer::Scope),
        Rule::Made(Datatype) if argument.name == Name::Newtype => {
            datatypes::extents(call.handle(argument.name)).map(Answer::Datatype)
        }
        Rule::Made(Group) => crate::library::group_size(call.handle(argument.name)).map(Answer::GroupSize),
        _ => None,
    })
}

impl Checker {
    #[inline(always)]
    fn before(&mut self, call: &Given, recording: &mut Call, progress: &mut Progress, answer: Option<&Answer>) {
        self.memory.enter(call, recording);
        if self.may_call(call, recording) {
            progress.plan = self.plan(call);
        }
        if call.spec.changes_handles {
            self.before_handles_change(call, progress);
        }
        if let Some(plan) = &progress.plan {
            match call.spec.family {
                Family::Completion => self.before_completion(call, &mut progress.handles),
                Family::Start => self.before_start(call, &mut progress.handles),
                Family::Request => self.before_request_call(call, &mut progress.handles),
                Family::Claim => self.before_claim(call, plan),
                Family::Access => self.before_access(call, plan),
                Family::Attachment => self.before_attachment(call),
                Family::Epoch if !plan.is_void => self.before_epoch_call(call, answer),
                Family::File => self.before_file_call(call),
                Family::Init => self.before_init(recording),
                Family::Finalize => self.before_finalize(call),
                _ => {}
            }
            if call.spec.form != Form::Blocking {
                self.before_new_request(call);
            }
            if plan.has_work() {
                self.begin_call(call, plan, &mut progress.begun);
            }
        }
        self.memory.place_all(recording);
        self.faults.hand_over(&mut progress.raised);
    }

    #[inline(always)]
    fn after(
        &mut self,
        call: &Given,
        recording: &mut Call,
        progress: &mut Progress,
        status: usize,
        answer: Option<&Answer>,
    ) {
        if !progress.raised.is_empty() {
            self.faults.respond(&progress.raised, record::Response::Accepted);
            self.adopt_strangers(call);
        }
        if progress.plan.is_none() {
            self.doubt_scope(call);
        }
        match (call.spec.family, &progress.plan) {
            (Family::Completion, _) => self.after_completion(call, &progress.handles, status),
            (Family::Start, _) => self.after_start(call, &progress.handles),
            (Family::Request, _) => self.after_request_call(call, &progress.handles),
            (Family::Probe, Some(plan)) => self.after_probe(call, plan, status),
            (Family::Access, Some(_)) => self.after_access(call, &mut progress.begun),
            (Family::Epoch, Some(plan)) if !plan.is_void => self.after_epoch_call(call, answer),
            (Family::File, Some(_)) => self.after_file_call(call, progress.begun.flights[0]),
            (Family::Attachment, _) => self.after_attachment(call, progress.begun.flights[0]),
            (Family::WindowMemory, _) => self.after_attaching(call, progress.begun.flights[0]),
            (Family::Init, _) => self.after_init(call, recording, answer),
            _ => {}
        }
        if call.spec.changes_handles {
            self.after_handles_change(call, recording, progress, answer);
        }
        if call.spec.form != Form::Blocking {
            self.keep_request(call, progress);
        } else {
            self.finish_call(call, progress, status);
        }
        if call.spec.family == Family::Finalize {
            self.after_finalize(call);
        }
        self.memory.leave(call, recording, progress.plan.as_deref(), status);
        self.faults.accept_raised();
    }

    #[cold]
    fn after_failure(&mut self, call: &Given, progress: &mut Progress) {
        self.faults.respond(&progress.raised, record::Response::Refused);
        match (call.spec.family, &progress.plan) {
            (Family::Completion | Family::Start, _) => self.after_failed_requests(call, &progress.handles),
            // Opening a file that is not there is routine, and fails on all members alike.
            (_, Some(_)) if call.spec.stem == "File_open" => {}
            (Family::Epoch, Some(_)) => self.doubt_scope(call),
            (_, Some(plan)) => self.give_up(call, plan, &mut progress.begun),
            // The other members may have made the call.
            (Family::Collective | Family::Together | Family::Epoch | Family::File, None) => self.doubt_scope(call),
            _ => {}
        }
        self.faults.accept_raised();
    }
}
