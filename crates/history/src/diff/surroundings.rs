//! Differences in how two jobs were started, and on what.

use std::collections::{BTreeMap, BTreeSet};

use finding::Ranks;
use finding::difference::{Change, ChangeKind};
use record::{Identity, Launcher};

use crate::{History, Rank};

/// Of a value that differs among ranks.
const VALUES_SHOWN: usize = 3;

type Facts = BTreeMap<(ChangeKind, String), String>;

pub fn launcher_name(launcher: Launcher) -> &'static str {
    match launcher {
        Launcher::None => "none",
        Launcher::OpenMpi => "Open MPI's mpirun",
        Launcher::Hydra => "Hydra's mpiexec",
        Launcher::Slurm => "Slurm's srun",
        Launcher::Pals => "PALS",
    }
}

pub fn has_settings(run: &History) -> bool {
    run.job.processes().all(|process| process.identity.settings.is_some())
}

fn facts_of(identity: &Identity) -> Vec<(ChangeKind, &str, String)> {
    let mut facts = vec![
        (ChangeKind::Job, "program", identity.executable.rsplit('/').next().unwrap_or_default().to_owned()),
        (ChangeKind::Job, "launcher", launcher_name(identity.launch.launcher).into()),
        (ChangeKind::Job, "thread level", format!("{:?}", identity.thread_level).to_lowercase()),
        (ChangeKind::Job, "CPUs for each rank", identity.cpus.len().to_string()),
        (ChangeKind::Library, "library", identity.library.name.clone()),
        (ChangeKind::Library, "fabric", identity.library.fabric.clone()),
    ];
    facts.retain(|(.., value)| !value.is_empty());
    let settings = identity.settings.iter().flat_map(|settings| settings.iter());
    facts.extend(settings.map(|(name, value)| (ChangeKind::Setting, name.as_str(), value.clone())));
    let variables = identity.control_variables.iter();
    facts.extend(variables.map(|(name, value)| (ChangeKind::ControlVariable, name.as_str(), value.clone())));
    facts
}

fn facts(run: &History) -> Facts {
    let mut holders = BTreeMap::<(ChangeKind, &str), BTreeMap<String, Vec<Rank>>>::new();
    for (rank, process) in run.job.known() {
        for (kind, name, value) in facts_of(&process.identity) {
            holders.entry((kind, name)).or_default().entry(value).or_default().push(rank);
        }
    }
    let everyone = run.job.known().count();
    let describe = |values: BTreeMap<String, Vec<Rank>>| {
        let more = (values.len() > VALUES_SHOWN).then(|| format!("{} more values", values.len() - VALUES_SHOWN));
        let with_ranks = |(value, ranks): (String, Vec<Rank>)| match ranks.len() == everyone {
            true => value,
            false => format!("{value} on {}", Ranks::from_iter(ranks)),
        };
        values.into_iter().take(VALUES_SHOWN).map(with_ranks).chain(more).collect::<Vec<_>>().join("; ")
    };
    let mut facts: Facts =
        holders.into_iter().map(|((kind, name), values)| ((kind, name.into()), describe(values))).collect();
    let hosts: BTreeSet<&str> = run.job.processes().map(|process| process.identity.host.as_str()).collect();
    facts.insert((ChangeKind::Job, "ranks".into()), run.job.ranks.len().to_string());
    facts.insert((ChangeKind::Job, "hosts".into()), hosts.len().to_string());
    facts
}

pub fn changes(runs: [&History; 2]) -> Vec<Change> {
    let (facts, compares_settings) = (runs.map(facts), runs.into_iter().all(has_settings));
    let keys: BTreeSet<_> = facts.iter().flat_map(Facts::keys).collect();
    let change = |key: &(ChangeKind, String)| {
        let values = facts.each_ref().map(|facts| facts.get(key).cloned());
        (values[0] != values[1]).then(|| Change { kind: key.0, name: key.1.clone(), values })
    };
    keys.into_iter().filter(|(kind, _)| compares_settings || *kind != ChangeKind::Setting).filter_map(change).collect()
}
