use finding::{Certainty, Place, Severity, Verdict, VerdictKind};
use model::Rank;
use record::Module;
use record::races::{Blocked, Obstacle};

use super::{directive_of, locks, place_of, with_ranks};
use crate::codes::{Explanation, MOST_GROUPS, Story, asides, likely};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "thread-deadlock",
    title: "threads wait for each other",
    text: "\
Each of these threads waits for a lock that the next one holds, for it to end, or for it to reach an OpenMP barrier,
and the last waits for the first. A thread that takes a plain mutex twice waits for itself.

None of these waits has a time limit, so this is a proof, and mpiscope ends the job unless `--on-hang report` is
given. Take locks in one order everywhere, release them on every path out of a function, and hold none across a
barrier or a join.",
};

pub(in crate::codes) fn tell(scene: &Scene, dead: &[Rank]) -> Option<Story> {
    let (cycle, modules) = scene.known(dead).find_map(|(_, process)| process.thread_deadlock())?;
    let mut threads: Vec<u32> = cycle.iter().map(|blocked| blocked.thread).collect();
    threads.sort_unstable();
    let of = if scene.job.is_without_mpi() { String::new() } else { format!(" of {}", words::ranks(dead)) };
    let message = match threads.as_slice() {
        [only] => format!("thread {only}{of} waits for itself"),
        [one, other] => format!("threads {one} and {other}{of} wait for each other"),
        _ => format!("{} threads{of} wait for each other", threads.len()),
    };
    let mut finding = EXPLANATION.finding(Severity::Error, &[], message.clone());
    let mut takings = Vec::new();
    for (position, blocked) in cycle.iter().enumerate().take(MOST_GROUPS) {
        let awaited_one = &cycle[(position + 1) % cycle.len()];
        let next = awaited_one.thread;
        let awaited = match &blocked.wait {
            Obstacle::Lock(taking) => {
                let lock = locks::name(scene, taking, modules, position);
                takings.push(place_of(scene, modules, &taking.path, format!("thread {next} took {lock} here")));
                let holder = if next == blocked.thread { "it already".into() } else { format!("thread {next}") };
                format!("{lock}, which {holder} holds")
            }
            Obstacle::Join => format!("thread {next} to end"),
            Obstacle::Barrier => format!("thread {next} at a barrier"),
        };
        let label = format!("thread {} waits for {awaited}", blocked.thread);
        let place = end_of_region(scene, modules, blocked, awaited_one)
            .unwrap_or_else(|| place_of(scene, modules, &blocked.path, label));
        match place.path.is_empty() {
            true => finding.notes.push(place.label),
            false => finding.places.push(place),
        }
    }
    finding.places.extend(takings);
    let mut finding = with_ranks(finding, dead);

    let is_waiting = |rank: &Rank| dead.binary_search(rank).is_err() && !scene.holding_up(*rank).is_empty();
    let waiters: Vec<Rank> = scene.job.all_ranks().filter(is_waiting).collect();
    finding.ranks = words::ranks(&[dead, &waiters].concat());
    finding.places.extend(asides(scene, &waiters));
    let next = match cycle.iter().all(|blocked| matches!(blocked.wait, Obstacle::Lock(_))) {
        true if cycle.len() == 1 => "release the lock before taking it again, or make it recursive",
        true => "take these locks in the same order in every thread",
        false => "release the lock before waiting for other threads",
    };
    let verdict = likely(VerdictKind::Application, dead, format!("your program deadlocks: {message}"), next.into());
    Some(Story { finding, verdict: Verdict { certainty: Certainty::Proven, ..verdict } })
}

/// A thread that has left its region's body has only the region's callers. The one that it awaits is still inside.
fn end_of_region(scene: &Scene, modules: &[Module], blocked: &Blocked, awaited: &Blocked) -> Option<Place> {
    let [outer, whole] = [blocked, awaited].map(|one| scene.observed_place(modules, &one.path, String::new()).path);
    let inner = whole.strip_suffix(&outer[..]).filter(|_| blocked.wait == Obstacle::Barrier)?;
    let directive = inner.iter().rev().find_map(|line| directive_of(scene, line))?;
    let label = format!("thread {} waits for thread {} at the end of the region", blocked.thread, awaited.thread);
    Some(Place { label, path: [directive].into_iter().chain(outer.into_iter().skip(1)).collect(), ..Place::default() })
}
