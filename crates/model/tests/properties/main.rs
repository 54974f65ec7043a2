//! The model against a simulated MPI that shares no code with it.
//!
//! The cases are seeded. For a longer search, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

mod damage;
mod divergence;
mod faults;
mod program;
mod simulator;
mod snapshot;
mod soundness;

use mpiscope_model::{Job, Model, Reading, Stance, WaitGraph};
use proptest::test_runner::{Config, RngSeed};

fn config(cases: u32) -> Config {
    let given = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { given.cases } else { cases },
        rng_seed: if given.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { given.rng_seed },
        failure_persistence: None,
        max_global_rejects: u32::MAX,
        ..given
    }
}

/// Many choices from one generated number.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = record::sketch::mix(self.0);
        (self.0 % limit as u64) as usize
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

fn stances(job: &Job) -> Vec<Stance> {
    job.all_ranks().map(|rank| job.process(rank).map_or(Stance::Active, Stance::of)).collect()
}

fn graph(model: &Model, reading: Reading) -> WaitGraph {
    WaitGraph::new(model, &stances(model.job), reading)
}

/// The stuck ranks that have not finished.
fn stuck(model: &Model, reading: Reading) -> Vec<usize> {
    let (graph, stances) = (graph(model, reading), stances(model.job));
    (0..stances.len()).filter(|&rank| stances[rank] != Stance::Finished && graph.is_stuck(rank as u32)).collect()
}
