use finding::{Finding, Occasion, Severity};
use model::Rank;
use record::Gap;

use super::Explanation;
use crate::diagnosis::{Cause, End, failure};
use crate::scene::{Scene, words};

pub const EXPLANATION: Explanation = Explanation {
    code: "missing-data",
    title: "the recording lacks something",
    text: "\
Part of the job was not observed, a table of the recording ran full, or a file of the run folder is damaged.
What the report says about the rest still holds, but the lack of a finding proves nothing about that part, and
no deadlock is proven through it.

Ranks are not observed if the probe does not reach them: a statically linked or unknown MPI, a container without
the probe's folder, or a script that clears `LD_PRELOAD`. `mpiscope doctor` checks the usual causes.",
};

/// A finding that names data which the run lacks.
pub fn finding(message: String) -> Finding {
    EXPLANATION.finding(Severity::Warning, &[], message)
}

pub(super) fn findings(scene: &Scene, cause: Option<&Cause>) -> Vec<Finding> {
    let job = scene.job;
    let mut findings = Vec::new();
    let unobserved: Vec<Rank> = job.all_ranks().filter(|&rank| job.process(rank).is_none()).collect();
    // While a job starts, its ranks show one by one.
    let has_started =
        scene.occasion == Occasion::Ended || job.processes().any(|process| process.identity.init_returned != 0);
    if !unobserved.is_empty() && has_started && !matches!(cause, Some(Cause::InInit)) {
        let message = format!("{} not observed", words::subject(&unobserved, "was", "were"));
        findings.push(EXPLANATION.finding(Severity::Warning, &unobserved, message));
    }
    for &gap in Gap::ALL {
        let ranks: Vec<Rank> =
            job.known().filter(|(_, process)| process.recording.gaps.contains(&gap)).map(|(rank, _)| rank).collect();
        let what = match gap {
            Gap::Stopped => "the probe failed and stopped recording",
            Gap::Operations => "more requests were pending than the recording holds",
            Gap::Scopes => "more communicators, windows and files were open than the recording holds",
            Gap::Channels => "messages had more peers and call sites than the recording holds",
            Gap::Threads => "more threads called MPI than the recording holds, or one left a call without returning",
            Gap::Faults => "more calls were faulty than the recording holds",
            Gap::Sites => "MPI was called from more places than the recording holds",
            Gap::Observations => "more races were found than the recording holds",
            Gap::Sightings => {
                "buffers lay in more places than the recording holds, so not all were held against their variables"
            }
        };
        if !ranks.is_empty() {
            let severity = if gap == Gap::Stopped { Severity::Warning } else { Severity::Note };
            let message =
                if job.is_without_mpi() { what.into() } else { format!("on {}, {what}", words::ranks(&ranks)) };
            findings.push(EXPLANATION.finding(severity, &ranks, message));
        }
    }
    let has_vanished = |process| failure::of(0, process).is_some_and(|failure| failure.end == End::Vanished);
    if job.is_without_mpi() && scene.occasion == Occasion::Ended && job.processes().any(has_vanished) {
        let message =
            "the program left no word, as after SIGKILL, `_exit` or `exec`: its last accesses were not examined";
        findings.push(finding(message.into()));
    }
    findings
}
