//! Threads that wait for each other in a circle.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use record::races::{Blocked, Event, Obstacle};

use super::{Hold, Wait, Waiting};
use crate::report::Draft;
use crate::spin::Spin;
use crate::thread;

/// A circle must stand this long, since its threads are not seen at one instant.
const STANDING: Duration = Duration::from_millis(200);
const MOST_DISTRUSTED: usize = 4096;

/// Locks that were unlocked by a thread that was not known to hold them. Who seems to hold one need not.
static DISTRUSTED: Spin<BTreeSet<usize>> = Spin::new(BTreeSet::new());
static SUSPECTED: Spin<Option<Suspicion>> = Spin::new(None);

/// The last circle that was found.
struct Suspicion {
    /// Its threads, with their counts of changes.
    members: Vec<(u32, u64)>,
    since: Instant,
    is_told: bool,
}

struct Seen {
    thread: u32,
    waiting: Option<Waiting>,
    changes: u64,
    held: Vec<Hold>,
    /// Each with the barriers that it has passed there; the innermost last.
    teams: Vec<(usize, u64)>,
}

#[cold]
pub fn distrust(lock: usize) {
    let mut distrusted = DISTRUSTED.lock();
    if distrusted.len() < MOST_DISTRUSTED {
        distrusted.insert(lock);
    }
}

impl Seen {
    fn barrier(&self) -> Option<&(usize, u64)> {
        self.teams.last().filter(|_| self.waiting.is_some_and(|waiting| waiting.wait == Wait::Barrier))
    }

    /// The hold in its way, if that is how the other keeps it waiting.
    fn is_kept_by<'a>(&self, other: &'a Self) -> Option<Option<&'a Hold>> {
        match self.waiting?.wait {
            Wait::Lock(wanted) => {
                let distrusted = DISTRUSTED.lock();
                let is_trusted = distrusted.len() < MOST_DISTRUSTED && !distrusted.contains(&wanted.address);
                other.held.iter().find(|hold| is_trusted && hold.lock.excludes(wanted)).map(Some)
            }
            Wait::Join(thread) => (thread == other.thread && thread != self.thread).then_some(None),
            Wait::Barrier => {
                let barrier = self.barrier()?;
                (other.teams.contains(barrier) && other.barrier() != Some(barrier)).then_some(None)
            }
            Wait::Condition(_) | Wait::Signal => None,
        }
    }
}

/// Extends the trail until it meets itself, and then returns where.
fn find_circle(all: &[Seen], trail: &mut Vec<usize>, is_explored: &mut [bool]) -> Option<usize> {
    let last = *trail.last()?;
    for next in (0..all.len()).filter(|&next| all[last].is_kept_by(&all[next]).is_some()) {
        // Programs that lock a mutex twice for another thread to unlock are wrong, but they work.
        if next == last && all.iter().any(|other| other.waiting.is_none()) {
            continue;
        }
        if let Some(start) = trail.iter().position(|&earlier| earlier == next) {
            return Some(start);
        }
        if !std::mem::replace(&mut is_explored[next], true) {
            trail.push(next);
            if let Some(start) = find_circle(all, trail, is_explored) {
                return Some(start);
            }
            trail.pop();
        }
    }
    None
}

pub fn search() {
    let see = |thread: &std::sync::Arc<thread::Thread>| {
        let seen = thread.visit(|turn| Seen {
            thread: thread.number,
            waiting: turn.locking.waiting,
            changes: turn.locking.changes,
            held: turn.locking.held.clone(),
            teams: turn.work.teams.iter().map(|own| (std::sync::Arc::as_ptr(&own.team).addr(), own.passed)).collect(),
        });
        seen.unwrap_or(Seen { thread: thread.number, waiting: None, changes: 0, held: Vec::new(), teams: Vec::new() })
    };
    let all: Vec<Seen> = thread::all().iter().map(see).collect();
    let mut is_explored = vec![false; all.len()];
    let circle = (0..all.len()).find_map(|first| {
        let mut trail = vec![first];
        let start = find_circle(&all, &mut trail, &mut is_explored)?;
        Some(trail[start..].iter().map(|&index| &all[index]).collect::<Vec<_>>())
    });
    let mut suspected = SUSPECTED.lock();
    let Some(circle) = circle else { return *suspected = None };
    let members: Vec<_> = circle.iter().map(|seen| (seen.thread, seen.changes)).collect();
    suspected.take_if(|earlier| earlier.members != members);
    let Suspicion { since, is_told, .. } =
        suspected.get_or_insert_with(|| Suspicion { members, since: Instant::now(), is_told: false });
    if since.elapsed() >= STANDING && !std::mem::replace(is_told, true) {
        tell(&circle);
    }
}

fn tell(circle: &[&Seen]) {
    let mut draft = Draft::default();
    let describe = |(seen, next): (&&Seen, &&Seen)| {
        let Waiting { wait, path } = seen.waiting?;
        let wait = match (seen.is_kept_by(next)?, wait) {
            (Some(hold), _) => Obstacle::Lock(hold.describe(&mut draft)),
            (None, Wait::Join(_)) => Obstacle::Join,
            (None, _) => Obstacle::Barrier,
        };
        Some(Blocked { thread: seen.thread, wait, path: draft.path(path) })
    };
    if let Some(blocked) = circle.iter().zip(circle.iter().cycle().skip(1)).map(describe).collect() {
        draft.publish(Event::Deadlock(blocked));
    }
}
