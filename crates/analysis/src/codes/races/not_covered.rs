use finding::{Finding, Severity, counted};
use model::Rank;
use record::races::{Blindness, Event, Observation};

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

/// One for each reason.
pub(super) fn findings(scene: &Scene, observations: &[(Vec<Rank>, &Observation)]) -> Vec<Finding> {
    let uncovered = observations.iter().filter_map(|(ranks, observation)| match &observation.event {
        Event::Uncovered { place, why } => {
            Some((why, ranks, place.as_ref().map(|frame| (frame, &observation.modules))))
        }
        _ => None,
    });
    let finding = |alike: Vec<(&Blindness, &Vec<Rank>, Option<(&record::Frame, &Vec<record::Module>)>)>| {
        let frames = alike.iter().filter_map(|&(.., frame)| frame);
        let frames = groups(frames, |&(frame, modules)| match *frame {
            record::Frame::Native { module, address } => Some((modules.get(module as usize), address)),
            record::Frame::Script { .. } => None,
        });
        let count = |noun| if frames.is_empty() { "some code".into() } else { counted(frames.len() as u64, noun) };
        let message = match alike[0].0 {
            Blindness::NotRewritten(reason) => format!("{} ran unchecked: {reason}", count("function")),
            Blindness::SpinWait => {
                format!("{} without source polled memory, and was taken to wait for all other threads", count("loop"))
            }
            Blindness::Limit(limit) => format!("not all was checked: {limit}"),
        };
        let place = |same: &Vec<(&record::Frame, &Vec<record::Module>)>| {
            let (frame, modules) = same[0];
            finding::Place {
                path: scene.symbols.resolve(modules, frame).pop().into_iter().collect(),
                ..Default::default()
            }
        };
        let places = frames.iter().take(MOST_GROUPS).map(place).collect();
        let ranks: Vec<Rank> = alike.iter().flat_map(|(_, ranks, _)| ranks.iter().copied()).collect();
        with_ranks(Finding { places, ..EXPLANATION.finding(Severity::Note, &[], message) }, &ranks)
    };
    groups(uncovered, |&(why, ..)| why).into_iter().map(finding).collect()
}
