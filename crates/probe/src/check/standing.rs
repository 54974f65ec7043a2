//! When, and from which thread, the process may call MPI.

use record::log::Action;
use record::{FaultKind, Gravity, ThreadLevel};

use super::scopes::{self, Description};
use super::spec::{Family, Given};
use super::{Answer, Checker};
use crate::library::{ask, element};
use crate::recorder::Call;

/// What `MPI_Finalize` finds undone. Its callbacks may still do it.
const LEFT_OVERS: [FaultKind; 3] = [FaultKind::Leak, FaultKind::UnfinishedRequest, FaultKind::RequestMisuse];

#[derive(Default)]
pub struct Standing {
    /// The thread whose calls need no look: the first, while MPI runs and no other has called it.
    usual_thread: usize,
    first_thread: Option<usize>,
    is_threaded: bool,
    /// The thread that called `MPI_Init`, and where.
    init: Option<(usize, u16)>,
    finalize: Option<u16>,
    has_left_overs: bool,
    sessions: u32,
    level: ThreadLevel,
    pub highest_tag: Option<i32>,
}

/// What MPI says once it has started.
pub struct Start {
    level: ThreadLevel,
    highest_tag: Option<i32>,
    communicators: Vec<(usize, Description)>,
}

pub fn ask(call: &Given) -> Option<Start> {
    let mpi = Some(call.mpi).filter(|_| call.spec.stem != "Session_init")?;
    let key = mpi_api::constants::Constants::of(mpi.abi.kind).tag_ub_key;
    let (mut value, mut found) = (0usize, 0i32);
    ask!(c"PMPI_Comm_get_attr", mpi.comm_world, key, &raw mut value, &raw mut found);
    let predefined = [mpi.comm_world, mpi.comm_self].into_iter().chain(mpi.parent());
    Some(Start {
        level: mpi.thread_level(),
        // SAFETY: the attribute is a pointer to an `int`.
        highest_tag: (found != 0 && value != 0).then(|| unsafe { element(value, 0) }),
        communicators: predefined.filter_map(|comm| Some((comm, scopes::describe(mpi, comm)?))).collect(),
    })
}

impl Checker {
    /// False if MPI is not there to be called.
    #[inline(always)]
    pub(super) fn may_call(&mut self, call: &Given, recording: &Call) -> bool {
        stacks::thread_pointer() == self.standing.usual_thread && call.spec.family != Family::Init
            || self.may_call_unusually(call, recording)
    }

    #[inline(never)]
    fn may_call_unusually(&mut self, call: &Given, recording: &Call) -> bool {
        let (thread, standing) = (stacks::thread_pointer(), &mut self.standing);
        if call.is_nested && std::mem::take(&mut standing.has_left_overs) {
            self.faults.withdraw(&LEFT_OVERS);
        }
        let is_second_init = matches!(call.spec.stem, "Init" | "Init_thread") && standing.init.is_some();
        let is_open = standing.init.is_some() && standing.finalize.is_none() || standing.sessions > 0;
        if is_second_init || !is_open && !call.spec.is_anytime {
            self.faults.raise(FaultKind::OutsideMpi, Gravity::Certain, call.site, |fault| {
                let (message, party) = match (standing.finalize, standing.init) {
                    (Some(site), _) => ("is called after MPI_Finalize", Some((site, "MPI ended here"))),
                    (_, Some((_, site))) => ("starts MPI a second time", Some((site, "MPI started here"))),
                    _ => ("is called before MPI_Init", None),
                };
                fault.message = message.into();
                fault.parties.extend(party.map(|(site, label)| (site.into(), label.into())));
            });
            return false;
        }
        if call.spec.is_anytime {
            return true;
        }
        if *standing.first_thread.get_or_insert(thread) != thread && !standing.is_threaded {
            (standing.is_threaded, standing.usual_thread) = (true, 0);
            self.log.step(call.site, Action::Threaded);
        }
        self.check_thread(call, recording, thread);
        true
    }

    fn check_thread(&mut self, call: &Given, recording: &Call, thread: usize) {
        // A session has a level of its own.
        let Some((main, init)) = self.standing.init.filter(|_| self.standing.sessions == 0) else { return };
        let (what, level, other) = match self.standing.level {
            ThreadLevel::Single if thread != main => ("by a second thread", "SINGLE", None),
            ThreadLevel::Funneled if thread != main => ("by a thread other than the main one", "FUNNELED", None),
            ThreadLevel::Serialized => match recording.other_threads_call() {
                Some(site) => ("while another thread is in MPI", "SERIALIZED", Some(site)),
                None => return,
            },
            _ => return,
        };
        self.faults.raise(FaultKind::ThreadLevel, Gravity::Certain, call.site, |fault| {
            fault.message = format!("is called {what}, but the thread level is MPI_THREAD_{level}");
            fault.parties.extend(other.map(|site| (site.into(), "the other thread's call".into())));
            fault.parties.push((init.into(), format!("provided MPI_THREAD_{level}")));
        });
    }

    #[inline(never)]
    pub(super) fn after_init(&mut self, call: &Given, recording: &mut Call, answer: Option<&Answer>) {
        let (thread, standing) = (stacks::thread_pointer(), &mut self.standing);
        if *standing.first_thread.get_or_insert(thread) == thread && !standing.is_threaded {
            standing.usual_thread = thread;
        }
        let Some(Answer::Start(start)) = answer else { return standing.sessions += 1 };
        (standing.init, standing.level) = (Some((thread, call.site)), start.level);
        standing.highest_tag = start.highest_tag;
        for (handle, description) in &start.communicators {
            self.open_predefined(call, recording, *handle, description);
        }
    }

    /// MPI may abort or hang over what is left, so that is told ahead.
    #[inline(never)]
    pub(super) fn before_finalize(&mut self, call: &Given) {
        let standing = &mut self.standing;
        standing.usual_thread = 0;
        let is_world = call.spec.stem == "Finalize";
        let is_last = match is_world {
            true => standing.sessions == 0,
            false => standing.sessions == 1 && standing.init.is_some() == standing.finalize.is_some(),
        };
        let strayed = standing.init.filter(|&(main, _)| is_world && main != stacks::thread_pointer());
        if is_last {
            standing.has_left_overs = true;
            self.report_left_overs();
            self.faults.leave_open();
        }
        if let Some((_, init)) = strayed {
            self.faults.raise(FaultKind::ThreadLevel, Gravity::Probable, call.site, |fault| {
                fault.message = "is called by another thread than the one that started MPI".into();
                fault.parties.push((init.into(), "MPI started here".into()));
            });
        }
    }

    #[inline(never)]
    pub(super) fn after_finalize(&mut self, call: &Given) {
        let standing = &mut self.standing;
        match call.spec.stem {
            "Finalize" => standing.finalize = Some(call.site),
            _ => standing.sessions = standing.sessions.saturating_sub(1),
        }
        if standing.sessions == 0 && standing.init.is_some() == standing.finalize.is_some() {
            standing.has_left_overs = false;
            let may_start_again = standing.init.is_none();
            self.faults.withdraw(&LEFT_OVERS);
            self.report_left_overs();
            // A process of sessions may open another.
            if !may_start_again {
                self.log.step(call.site, Action::Finalize);
            }
        } else if let Some(thread) = standing.first_thread.filter(|_| !standing.is_threaded) {
            standing.usual_thread = thread;
        }
    }

    fn report_left_overs(&mut self) {
        self.report_requests();
        self.report_claims();
        self.report_leaks();
    }
}
