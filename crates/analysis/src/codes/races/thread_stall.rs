use finding::{Severity, VerdictKind, counted};
use record::ThreadStack;

use crate::codes::{Explanation, MOST_GROUPS, Story, likely};
use crate::scene::stacks::{signature, state_words};
use crate::scene::{Scene, groups};

pub const EXPLANATION: Explanation = Explanation {
    code: "thread-stall",
    title: "all threads sleep, and wait for other threads",
    text: "\
For the whole stall limit no thread of the program has run, and each waits on a condition variable, a semaphore, a
barrier, a lock or a join. Only another thread could wake it, and none is awake.

The usual cause is a lost wake-up: the signal came before the wait. Wait in a loop on a condition that the
mutex guards: `while (!ready) pthread_cond_wait(&changed, &mutex);`.

Others are a barrier that one thread skips, and a lock that a thread still held when it ended. It is no proof, since
a wait may have a time limit, or be meant for a signal or another process. So the program is ended only under
`--on-hang kill`, and the report is withdrawn when a thread runs.",
};

pub(in crate::codes) fn tell(scene: &Scene) -> Option<Story> {
    let process = scene.job.process(0)?;
    let stacks = process.stacks.as_deref()?;
    let message = format!("every thread has waited {} for another to wake it", scene.waited(&[0]));
    let mut finding = EXPLANATION.finding(Severity::Warning, &[0], message);
    let place = |alike: &Vec<&ThreadStack>| {
        let label = format!("{}: {}", counted(alike.len() as u64, "thread"), state_words(stacks, alike[0]));
        scene.thread_place(&[0], process, stacks, alike[0], label)
    };
    let alike = groups(&stacks.threads, |thread| signature(process, stacks, thread));
    // The main thread, which is listed first, mostly just waits for the others to end.
    finding.places = alike.iter().rev().map(place).filter(|place| !place.path.is_empty()).take(MOST_GROUPS).collect();
    let summary = "likely your program: all its threads wait, and none is left to wake them".into();
    let next = "look for a signal that came before its wait, or a barrier that a thread skips; if a wait has a time limit, raise --stall";
    Some(Story { finding, verdict: likely(VerdictKind::Application, &[0], summary, next.into()) })
}
