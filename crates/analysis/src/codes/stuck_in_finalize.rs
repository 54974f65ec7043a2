use finding::{Severity, VerdictKind};
use model::{Matching, Rank};

use super::{Explanation, MOST_GROUPS, Story, likely};
use crate::scene::{Scene, groups, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "stuck-in-finalize",
    title: "all ranks have called MPI_Finalize, and it does not return",
    text: "\
If the program has left operations unmatched, some libraries wait for them in `MPI_Finalize` forever. The report
then names them: complete, or cancel and free, each request first.

Otherwise the program has done its part. The library is failing to shut down its network or to reach its
launcher. The results are usually complete; try another transport or a newer version of the library.",
};

pub(super) fn tell(scene: &Scene, waiting: &[Rank]) -> Story {
    let waited =
        format!("{} been in MPI_Finalize for {}", words::subject(waiting, "has", "have"), scene.waited(waiting));
    let mut finding =
        EXPLANATION.finding(Severity::Warning, waiting, format!("{waited}, though all ranks have called it"));
    finding.places.extend(scene.whereabouts(&scene.alike(waiting.iter().copied())[0], "has not returned".into()));
    let pending = scene.job.all_ranks().flat_map(|rank| scene.all_pending(rank));
    let left: Vec<_> = pending.filter(|&pending| scene.prospect(pending).matching == Matching::Unmatched).collect();
    for group in
        groups(&left, |pending| model::site_key(pending.process, pending.operation.site)).iter().take(MOST_GROUPS)
    {
        let label = format!("{}: never matched", scene.describe(*group[0]));
        finding.places.push(scene.place(
            group.iter().map(|pending| pending.rank),
            group[0].process,
            group[0].operation.site,
            label,
        ));
    }
    let culprits: Vec<Rank> = left.iter().map(|pending| pending.rank).collect();
    let verdict = if culprits.is_empty() {
        let summary = "likely the environment, not your program: the MPI library does not shut down".into();
        likely(
            VerdictKind::Environment,
            waiting,
            summary,
            "try another transport, or a newer version of the library".into(),
        )
    } else {
        let summary =
            format!("likely your program: {} left operations unmatched at MPI_Finalize", words::ranks(&culprits));
        likely(
            VerdictKind::Application,
            &culprits,
            summary,
            "complete or cancel every request before MPI_Finalize".into(),
        )
    };
    Story { finding, verdict }
}
