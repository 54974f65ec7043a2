use finding::{Finding, Severity};
use record::Module;
use record::memory::Home;
use record::races::{AccessKind, Doubt, Race};

use super::memory::Memory;
use super::{Told, accesses, fix, moved};
use crate::codes::Explanation;
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "data-race",
    title: "threads use the same memory, and nothing orders them",
    text: "\
Two accesses touch the same byte, at least one writes, not both are atomic, and no barrier, lock, dependence or
join puts one before the other. The result is undefined in C, C++ and OpenMP, even if this run got it right.

    #pragma omp parallel for
    for (int i = 0; i < n; i++) sum += in[i];       /* needs reduction(+:sum) */

- A scratch variable that each iteration sets before it reads it needs `private`, or a declaration in the loop.
- A running total needs `reduction`, or `atomic`.
- An iteration that uses another's array element is a dependence: write to a second array, or keep that loop serial.
- Tasks need `depend` clauses or a `taskwait`. After `nowait`, `master` or `masked` there is no barrier.
- Other threads need one mutex around both accesses, or an atomic type. `volatile` orders nothing.

Tasks, sections and the chunks of a dynamic loop race even if one thread happened to run both. There is one finding
for each pair of source lines. It is only a warning if the accesses may be atomic, if a chunk may have meant to
read what its own thread wrote, or if optimised code may drop what it has read.",
};

fn doubt_words(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::MayBeAtomic => {
            "no race if these accesses are atomic: that takes the same instructions, and only the source could tell"
        }
        Doubt::Speculative => "no race if the optimiser loads more here than the source reads; a build with -O0 tells",
        Doubt::OwnResults => "no race if each thread means to read what its own earlier chunks wrote",
    }
}

pub(super) fn tell(scene: &Scene, race: &Race, modules: &[Module]) -> Option<Told> {
    let mut sides = accesses::sides(scene, race, modules);
    let memory = Memory::of_race(scene, &race.home, modules, &mut sides);
    let [first, second] = sides.each_ref().map(|side| side.access);
    // An atomic load or store is the same instruction as a plain one.
    if memory.is_atomic && first.kind != AccessKind::Free && second.kind != AccessKind::Free {
        return None;
    }
    let is_hidden = first.actor.thread == second.actor.thread;
    let noun = |unit| accesses::unit_name(unit).unwrap_or("thread");
    let (one, other) = (noun(first.actor.unit), noun(second.actor.unit));
    let another = if one == other { "another".into() } else { format!("a {other}") };
    let verb = |access| if accesses::changes(access) { "writes" } else { "reads" };
    let name = memory.name.as_deref().unwrap_or("memory");
    let message = match (first.kind, second.kind) {
        (AccessKind::Free, _) => format!("a {one} frees {name} while {another} may use it"),
        (_, AccessKind::Free) => format!("a {one} {} {name} while {another} may free it", verb(first)),
        _ if accesses::changes(second) && one == other => format!("two {one}s write {name} with nothing to order them"),
        _ => format!("a {one} writes {name} while {another} {} it", verb(second)),
    };
    let mut notes = vec![format!("likely fix: {}", fix::likely(&sides, &memory))];
    notes.extend(is_hidden.then(|| {
        format!(
            "thread {} happened to run both, which hid the race in this run; another schedule need not",
            first.actor.thread
        )
    }));
    notes.extend(race.doubt.map(|doubt| doubt_words(doubt).to_owned()));
    let severity = if race.doubt.is_some() { Severity::Warning } else { Severity::Error };
    let knowledge = 4 * u8::from(race.home != Home::Unknown) + 2 * u8::from(memory.is_known()) + u8::from(!is_hidden);
    let statements = moved::places(scene, &sides, &memory.statements);
    let places = sides.into_iter().map(|side| side.place).chain(memory.origin).collect();
    Some(Told {
        finding: Finding { places, notes, ..EXPLANATION.finding(severity, &[], message) },
        knowledge,
        variables: memory.variable.into_iter().chain(memory.neighbours).collect(),
        statements,
    })
}
