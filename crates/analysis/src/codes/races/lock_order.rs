use finding::{Finding, Severity};
use record::Module;
use record::races::Nesting;

use super::{locks, place_of};
use crate::codes::{Explanation, MOST_GROUPS};
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "lock-order",
    title: "threads take the same locks in opposite orders",
    text: "\
One thread takes a lock while it holds another, and a second thread does the reverse; or more threads close such a
circle. This run got through, but if each gets its first lock at the same moment, all wait for ever.

Take the locks in one order everywhere, such as by address or by number, or together with `std::scoped_lock`.
OpenMP's locks and named critical sections count too.",
};

pub(super) fn finding(scene: &Scene, cycle: &[Nesting], modules: &[Module]) -> Finding {
    // Each takes the lock that the next holds.
    let names: Vec<String> = cycle
        .iter()
        .enumerate()
        .map(|(position, nesting)| locks::name(scene, &nesting.held, modules, position))
        .collect();
    let message = match names.as_slice() {
        [one, other] => format!("{one} and {other} are taken in both orders, which can deadlock"),
        _ => format!("{} locks are taken in a circle, which can deadlock", names.len()),
    };
    let places = cycle.iter().enumerate().take(MOST_GROUPS).flat_map(|(position, Nesting { thread, held, taken })| {
        let (first, second) = (&names[position], &names[(position + 1) % names.len()]);
        [
            place_of(scene, modules, &taken.path, format!("thread {thread} takes {second}")),
            place_of(scene, modules, &held.path, format!("while it holds {first}, taken here")),
        ]
    });
    let notes = vec!["likely fix: take them in the same order everywhere".into()];
    Finding { places: places.collect(), notes, ..EXPLANATION.finding(Severity::Warning, &[], message) }
}
