use finding::{Finding, Place, Severity, counted};
use model::Rank;
use record::races::{Blindness, Event, Observation};
use record::{Frame, Module};

use super::with_ranks;
use crate::codes::{Explanation, MOST_GROUPS};
use crate::scene::{Scene, groups};

pub const EXPLANATION: Explanation = Explanation {
    code: finding::NOT_COVERED,
    title: "some code was not checked for races",
    text: "\
`mpiscope races` watches a program by rewriting its machine code. A function that cannot be rewritten safely runs as
it is: its results are right, but its own accesses are not seen, so a race with one of them goes unreported.

A loop that polls memory and has no source is taken to wait for all that other threads have done, which may hide
races too. Build that code with `-g`, and keep its source where it was compiled.",
};

struct Lack<'a> {
    why: &'a Blindness,
    ranks: &'a [Rank],
    place: Option<&'a Frame>,
    modules: &'a [Module],
}

impl Lack<'_> {
    /// Processes number their modules differently.
    fn address(&self) -> Option<(&Module, u64)> {
        let &Frame::Native { module, address } = self.place? else { return None };
        Some((self.modules.get(module as usize)?, address))
    }
}

fn finding(scene: &Scene, alike: &[Lack]) -> Finding {
    let places = groups(alike.iter().filter(|lack| lack.place.is_some()), |&lack| lack.address());
    let count = |noun| if places.is_empty() { "some code".into() } else { counted(places.len() as u64, noun) };
    let message = match alike[0].why {
        Blindness::NotRewritten(reason) => format!("{} ran unchecked: {reason}", count("function")),
        Blindness::SpinWait => {
            format!("{} without source polled memory, which was taken as a wait for all other threads", count("loop"))
        }
        Blindness::Limit(limit) => format!("not all was checked: {limit}"),
    };
    let place = |same: &Vec<&Lack>| {
        let outermost = scene.symbols.resolve(same[0].modules, same[0].place?).pop()?;
        Some(Place { path: vec![outermost], ..Place::default() })
    };
    let places = places.iter().take(MOST_GROUPS).filter_map(place).collect();
    let ranks: Vec<Rank> = alike.iter().flat_map(|lack| lack.ranks).copied().collect();
    with_ranks(Finding { places, ..EXPLANATION.finding(Severity::Note, &[], message) }, &ranks)
}

/// One for each reason.
pub(super) fn findings(scene: &Scene, observations: &[(Vec<Rank>, &Observation)]) -> Vec<Finding> {
    let lacks = observations.iter().filter_map(|(ranks, Observation { modules, event })| match event {
        Event::Uncovered { place, why } => Some(Lack { why, ranks, place: place.as_ref(), modules }),
        _ => None,
    });
    groups(lacks, |lack| lack.why).iter().map(|alike| finding(scene, alike)).collect()
}
