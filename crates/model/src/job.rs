//! Sorting a run's processes into worlds and jobs.

use std::ops::Range;
use std::sync::Arc;

use petgraph::unionfind::UnionFind;
use record::{Identity, Place, Process};
use rustc_hash::FxHashMap;

use crate::Rank;
use crate::allowance::Allowance;

/// One launcher's processes, and the worlds that they spawned or connected to.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The same in every snapshot of this job, and in no other job of the run.
    pub key: String,
    /// By rank; spawned worlds follow the first. `None`: nothing is known of that rank.
    pub ranks: Vec<Option<Arc<Process>>>,
    /// The ranks of each `MPI_COMM_WORLD`.
    pub worlds: Vec<Range<Rank>>,
}

struct World {
    job: String,
    ranks: Vec<Option<Arc<Process>>>,
}

/// Under another MPI's launcher each process is rank 0 of 1, and only the launcher numbers them.
fn place(identity: &Identity) -> Place {
    let places = [identity.world.filter(|world| world.size > 1), identity.launch.place];
    let mut valid = places.into_iter().flatten().filter(|place| place.rank < place.size);
    valid.next().unwrap_or(Place { rank: 0, size: 1 })
}

impl Job {
    /// Sorts a run's processes into jobs, in the order in which they started.
    pub fn group(processes: impl IntoIterator<Item = Arc<Process>>) -> Vec<Job> {
        let worlds = worlds(processes.into_iter().collect());
        let mut joined = UnionFind::new(worlds.len());
        let (mut by_job, mut by_port) = (FxHashMap::default(), FxHashMap::default());
        for (index, world) in worlds.iter().enumerate() {
            joined.union(index, *by_job.entry(&world.job).or_insert(index));
            let scopes = world.ranks.iter().flatten().flat_map(|process| &process.recording.scopes);
            for bridge in scopes.filter_map(|scope| scope.bridge).filter(|bridge| bridge.port != 0) {
                joined.union(index, *by_port.entry(bridge.port).or_insert(index));
            }
        }

        let (mut jobs, mut by_root) = (Vec::<Job>::new(), FxHashMap::default());
        for (index, world) in worlds.into_iter().enumerate() {
            let position = *by_root.entry(joined.find(index)).or_insert(jobs.len());
            if position == jobs.len() {
                jobs.push(Job { key: world.job, ..Job::default() });
            }
            let job = &mut jobs[position];
            job.worlds.push(job.ranks.len() as Rank..(job.ranks.len() + world.ranks.len()) as Rank);
            job.ranks.extend(world.ranks);
        }
        jobs
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.known().map(|(_, process)| process)
    }

    pub fn calls(&self) -> u64 {
        self.processes().map(|process| process.recording.calls).fold(0, u64::saturating_add)
    }

    /// A process that `races` records for its threads alone.
    pub fn is_without_mpi(&self) -> bool {
        self.processes().next().is_some_and(|process| process.identity.without_mpi)
    }

    /// How many the race detector has made.
    pub fn observations(&self) -> u64 {
        self.processes().map(|process| process.code.observations.len() as u64).sum()
    }

    pub fn known(&self) -> impl Iterator<Item = (Rank, &Process)> {
        (0..).zip(&self.ranks).filter_map(|(rank, process)| Some((rank, process.as_deref()?)))
    }

    pub fn process(&self, rank: Rank) -> Option<&Process> {
        self.ranks.get(rank as usize)?.as_deref()
    }

    pub fn all_ranks(&self) -> Range<Rank> {
        0..self.ranks.len() as Rank
    }

    pub fn world_of(&self, rank: Rank) -> Range<Rank> {
        self.worlds.get(self.worlds.partition_point(|world| world.end <= rank)).cloned().unwrap_or(rank..rank + 1)
    }
}

/// Launchers reuse their names, so the second process to claim a rank begins another job.
fn worlds(mut processes: Vec<Arc<Process>>) -> Vec<World> {
    // Nodes' clocks differ, so a spawned world may seem to have started before its parent.
    processes
        .sort_by_key(|process| (process.identity.launch.spawned, process.identity.init_entered, process.identity.pid));
    let mut claimed = Vec::<(String, u32, Vec<(Rank, &Arc<Process>)>)>::new();
    let mut by_name = FxHashMap::<_, (Vec<usize>, FxHashMap<Rank, usize>)>::default();
    for process in &processes {
        let (launch, Place { rank, size }) = (&process.identity.launch, place(&process.identity));
        let (generations, claims) = by_name.entry((&launch.job, &launch.world, size)).or_default();
        let generation = *claims.entry(rank).and_modify(|generation| *generation += 1).or_default();
        if generation == generations.len() {
            generations.push(claimed.len());
            claimed.push((format!("{}/{generation}", launch.job), size, Vec::new()));
        }
        claimed[generations[generation]].2.push((rank, process));
    }

    let mut allowance = Allowance::new(processes.len());
    let mut worlds = Vec::new();
    for (job, size, members) in claimed {
        if allowance.grants(size.into(), members.len()) {
            let mut ranks = vec![None; size as usize];
            members.into_iter().for_each(|(rank, process)| ranks[rank as usize] = Some(Arc::clone(process)));
            worlds.push(World { job, ranks });
        } else {
            // One unknown rank stands for all the others, so that the job never looks fully observed.
            let known = members.into_iter().map(|(_, process)| Some(Arc::clone(process)));
            worlds.push(World { job, ranks: known.chain([None]).collect() });
        }
    }

    // A reused name may also come with another size; only a spawned world belongs to an earlier one.
    let mut first_worlds = FxHashMap::<_, usize>::default();
    for world in &mut worlds {
        let name = world.ranks.iter().flatten().next().map(|process| process.identity.launch.world.clone());
        let earlier = first_worlds.entry((world.job.clone(), name)).or_default();
        if *earlier > 0 {
            world.job += &format!("/{earlier}");
        }
        *earlier += 1;
    }
    worlds
}

#[cfg(test)]
mod tests {
    use record::Launch;

    use super::*;

    fn group(processes: &[(&str, &str, u32, u32)]) -> Vec<Vec<Option<u32>>> {
        let processes = (0..).zip(processes).map(|(pid, &(job, world, rank, size))| {
            let launch =
                Launch { job: job.into(), world: world.into(), place: Some(Place { rank, size }), ..Launch::default() };
            Arc::new(Process { identity: Identity { pid, launch, ..Identity::default() }, ..Process::default() })
        });
        let pids =
            |job: &Job| job.all_ranks().map(|rank| job.process(rank).map(|process| process.identity.pid)).collect();
        Job::group(processes).iter().map(pids).collect()
    }

    #[test]
    fn jobs_side_by_side_stay_apart_and_spawned_worlds_follow_their_parent() {
        let jobs = group(&[("a", "0", 1, 2), ("b", "0", 0, 2), ("a", "0", 0, 2), ("a", "1", 0, 1)]);
        assert_eq!(jobs, [vec![Some(2), Some(0), Some(3)], vec![Some(1), None]]);
    }

    #[test]
    fn a_spawned_world_follows_its_parent_whatever_the_clocks_say() {
        let process = |world: &str, spawned, init_entered| {
            let launch = Launch { world: world.into(), spawned, ..Launch::default() };
            Arc::new(Process {
                identity: Identity { init_entered, launch, ..Identity::default() },
                ..Process::default()
            })
        };
        let jobs = Job::group([process("child", true, 1), process("parent", false, 2)]);
        assert_eq!(jobs[0].process(0).unwrap().identity.launch.world, "parent");
    }

    #[test]
    fn a_reused_name_begins_another_job() {
        let jobs = group(&[("a", "0", 0, 2), ("a", "0", 1, 2), ("a", "0", 1, 2), ("a", "0", 0, 1)]);
        assert_eq!(jobs, [vec![Some(0), Some(1)], vec![None, Some(2)], vec![Some(3)]]);
    }
}
