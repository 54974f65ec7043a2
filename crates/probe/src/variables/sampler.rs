//! `--pvar`: a thread that reads performance variables, also while the program waits in MPI.
//!
//! The standard allows that only if MPI_T has granted `MPI_THREAD_MULTIPLE`; otherwise nothing is sampled.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use mpi_api::tool::{POSTED_QUEUES, UNEXPECTED_QUEUES};
use record::node::note_unobserved;
use record::segment::Segment;
use record::trace::Pages;
use record::variables::{MOST_SAMPLED, PerformanceVariable, QUEUES, Reading, suggestions};

use super::Held;
use super::interface::{Gauge, Interface};
use crate::lifecycle::Probe;

const PERIOD: Duration = Duration::from_millis(5);

struct Sampler {
    interface: &'static Interface,
    segment: &'static Segment,
    pages: Option<&'static Pages>,
    /// Each with the number of ranks, if it belongs to `MPI_COMM_WORLD`.
    gauges: Vec<(Gauge, Option<u32>)>,
    readings: Vec<Reading>,
}

static SAMPLER: Mutex<Option<Sampler>> = Mutex::new(None);
/// The process that has started it, or 0. A forked child may have inherited the lock as held.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn sampler() -> MutexGuard<'static, Option<Sampler>> {
    SAMPLER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The variables that a name on the command line stands for.
fn meant<'a>(
    wish: &str,
    all: &'a [PerformanceVariable],
    library: &str,
) -> Result<Vec<&'a PerformanceVariable>, String> {
    let names = if wish == QUEUES { [POSTED_QUEUES, UNEXPECTED_QUEUES].concat() } else { vec![wish] };
    let found: Vec<_> = names.iter().filter_map(|name| all.iter().find(|known| known.variable.name == *name)).collect();
    match () {
        () if !found.is_empty() => Ok(found),
        () if all.is_empty() => Err(format!("this build of {library} has no performance variables")),
        () if wish == QUEUES => Err(format!("{library} does not tell the lengths of its queues on this transport")),
        () => {
            let hint = suggestions(wish, all.iter().map(|known| known.variable.name.as_str()));
            Err(format!(
                "{library} has no such variable in this job; {hint}`mpiscope vars --after-init PROGRAM` lists them"
            ))
        }
    }
}

pub(super) fn start(held: &Held, probe: &'static Probe, world_size: Option<u32>) {
    let Held { interface, .. } = *held;
    if OWNER.swap(std::process::id(), Ordering::Relaxed) != 0 {
        return;
    }
    if !held.thread_level.is_some_and(|level| interface.lets_any_thread_call(level)) {
        return note_unobserved(&format!(
            "--pvar samples nothing: {} lets no second thread call MPI_T",
            interface.library.name
        ));
    }
    let all = interface.performance_variables();
    let mut new =
        Sampler { interface, segment: probe.segment, pages: probe.pages, gauges: Vec::new(), readings: Vec::new() };
    for wish in &held.wishes.sampled {
        let added = meant(wish, &all, &interface.library.name)
            .and_then(|found| found.into_iter().try_for_each(|known| new.add(known, world_size)));
        if let Err(reason) = added {
            note_unobserved(&format!("--pvar {wish} is not sampled: {reason}"));
        }
    }
    if new.gauges.is_empty() {
        return;
    }
    new.sample(true);
    *sampler() = Some(new);
    // SAFETY: the handler is a function of the probe, which is never unloaded. It runs before MPI's destructors.
    unsafe { libc::atexit(exiting) };
    let sample = || {
        loop {
            std::thread::sleep(PERIOD);
            let Some(sampler) = &mut *sampler() else { return };
            sampler.sample(false);
        }
    };
    if !stacks::spawn_unlisted(sample) {
        note_unobserved("--pvar samples only at MPI's start and end, as its thread does not start");
    }
}

/// Takes the last sample. No call to MPI_T follows.
pub fn stop() {
    if let Some(mut sampler) = take() {
        sampler.sample(true);
        sampler.gauges.into_iter().for_each(|(gauge, _)| sampler.interface.release(gauge));
    }
}

extern "C" fn exiting() {
    take();
}

fn take() -> Option<Sampler> {
    let owner = OWNER.load(Ordering::Relaxed);
    (owner != 0 && owner == std::process::id()).then(|| sampler().take())?
}

impl Sampler {
    fn add(&mut self, known: &PerformanceVariable, world_size: Option<u32>) -> Result<(), String> {
        let name = &known.variable.name;
        if self.readings.iter().any(|reading| reading.name == *name) {
            return Ok(());
        } else if self.readings.len() == MOST_SAMPLED {
            return Err(format!("at most {MOST_SAMPLED} variables can be"));
        }
        let gauge = self.interface.gauge(known, world_size.is_some())?;
        self.gauges.push((gauge, world_size.filter(|_| known.variable.binding == "mpi_comm")));
        self.readings.push(Reading { name: name.clone(), ..Reading::default() });
        Ok(())
    }

    /// The trace gets only the sums that have changed, or `all`.
    fn sample(&mut self, all: bool) {
        let mut has_changed = all;
        for (index, ((gauge, ranks), reading)) in (0..).zip(self.gauges.iter().zip(&mut self.readings)) {
            let Ok(elements) = self.interface.measure(gauge) else { continue };
            let sum = elements.iter().fold(0.0, |sum, element| sum + element);
            let by_rank = (*ranks == Some(elements.len() as u32))
                .then(|| (0..).zip(elements).filter(|&(_, value)| value != 0.0).take(Reading::MOST_RANKS).collect());
            if let Some(pages) = self.pages.filter(|_| all || sum != reading.sum) {
                // SAFETY: there is one sampler, and it is borrowed exclusively.
                unsafe { pages.sample(&(pages.clock().ticks(), index, sum)) };
            }
            has_changed |= sum != reading.sum || by_rank != reading.by_rank;
            (reading.sum, reading.by_rank) = (sum, by_rank);
        }
        if has_changed {
            self.segment.readings.write(&self.readings);
        }
    }
}
