use finding::{Severity, VerdictKind};
use record::{Family, Launcher};

use super::{Explanation, Story, likely};
use crate::diagnosis::surroundings;
use crate::scene::Scene;

pub const EXPLANATION: Explanation = Explanation {
    code: "wrong-launcher",
    title: "every process runs as rank 0 of 1",
    text: "\
The launcher started several processes, but could not tell the MPI library about them, so each is a job of its
own. They repeat the same work, overwrite each other's output, and often exit with 0.

This happens when `mpirun` belongs to another MPI than the one that the program is linked with. `ldd PROGRAM`
shows the library, and `mpirun --version` the launcher. Under Slurm, `srun --mpi=list` shows the plug-ins:
Open MPI needs `pmix`, and most others `pmi2`.",
};

pub(super) fn tell(scene: &Scene) -> Option<Story> {
    let ranks = surroundings::singletons(scene.job);
    let identity = &scene.known(&ranks).next()?.1.identity;
    let library = &identity.library.name;
    let launcher = match identity.launch.launcher {
        Launcher::OpenMpi => "Open MPI's launcher",
        Launcher::Hydra => "MPICH's launcher (Hydra)",
        Launcher::Slurm => "srun",
        Launcher::Pals | Launcher::None => "the launcher",
    };
    let next = match (identity.launch.launcher, identity.library.family) {
        (Launcher::Slurm, Family::OpenMpi) => "use `srun --mpi=pmix`".into(),
        (Launcher::Slurm, _) => "use `srun --mpi=pmi2`, or the plug-in that your site recommends".into(),
        _ => format!("start it with the mpirun that belongs to {library}"),
    };
    let message = format!(
        "{launcher} started {} processes, but in {library} each runs alone, as rank 0 of 1",
        scene.job.ranks.len()
    );
    let summary = format!("the environment: {launcher} does not fit the program's MPI ({library})");
    let verdict = finding::Verdict {
        certainty: finding::Certainty::Proven,
        ..likely(VerdictKind::Environment, &[], summary, next)
    };
    Some(Story { finding: EXPLANATION.finding(Severity::Warning, &ranks, message), verdict })
}
