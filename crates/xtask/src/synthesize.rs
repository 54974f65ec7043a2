//! Large traces without MPI: a ring of ranks that exchange halos and now and then reduce, with uneven work.

use std::path::Path;

use anyhow::Result;
use record::Needs;
use record::sketch::mix;
use timeline::synthetic::{Script, Synthetic, collective, operation};
use timeline::{Outcome, Role, Time};

const FUNCTIONS: [&str; 6] = ["MPI_Init", "MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce", "MPI_Finalize"];
const CALLS_IN_A_STEP: u64 = 5;
const STEPS_IN_A_ROUND: u64 = 20;
/// Each step begins on time, so that a rank's calls follow from its neighbours' work alone.
const STEP: Time = 60_000;
const START: Time = 1_000_000;

#[derive(clap::Args)]
pub struct Shape {
    #[arg(long, default_value_t = 16)]
    pub ranks: u32,
    /// In all.
    #[arg(long, default_value_t = 1_000_000)]
    pub calls: u64,
    /// Their clocks differ in offset and rate.
    #[arg(long, default_value_t = 1)]
    pub nodes: u32,
}

pub fn write(folder: &Path, shape: &Shape) -> Result<()> {
    let mut run = Synthetic::create(folder, shape.ranks, &FUNCTIONS)?;
    let steps = shape.calls / u64::from(shape.ranks) * STEPS_IN_A_ROUND / (CALLS_IN_A_STEP * STEPS_IN_A_ROUND + 1);
    for rank in 0..shape.ranks {
        let node = i64::from(rank) * i64::from(shape.nodes) / i64::from(shape.ranks);
        let clock = |time: Time| time as i64 + node * 3_000_000 + time as i64 * (node % 7) / 200_000;
        run.add_rank(rank, node as usize, &clock, |script| write_rank(script, rank, shape.ranks, steps))?;
    }
    run.finish()?;
    Ok(())
}

fn write_rank(script: &mut Script, rank: u32, ranks: u32, steps: u64) {
    let noise = |rank: u32, step: u64, use_: u64| mix(step << 24 ^ u64::from(rank) << 4 ^ use_);
    let sent = |rank: u32, step: u64| {
        START + step * STEP + 10_000 + noise(rank, step, 0) % 20_000 + u64::from(rank % 8 == 3) * 15_000
    };
    let peers = [(rank + 1) % ranks, (rank + ranks - 1) % ranks];
    script.call(0, 0, START, |_| {});
    for step in 0..steps {
        let mut now = START + step * STEP + noise(rank, step, 1) % 64;
        for (site, role) in [(1, Role::Receive), (2, Role::Send)] {
            now = if role == Role::Send { sent(rank, step) } else { now };
            for side in 0..2 {
                let (end, tag) =
                    (now + 80 + noise(rank, step, 2 * u64::from(site) + side) % 128, side ^ u64::from(site - 1));
                script.call(site, now, end, |pen| {
                    pen.operation(operation(role, peers[side as usize] as i32, tag as i32, 4096));
                    pen.keep(2 * site + side as u16);
                });
                now = end + 20;
            }
        }
        let done =
            peers.map(|peer| sent(peer, step)).into_iter().fold(now, Time::max) + 1500 + noise(rank, step, 6) % 512;
        script.call(3, now, done, |pen| (2..6).for_each(|request| pen.end(request, Outcome::Done)));
        if step % STEPS_IN_A_ROUND == 0 {
            let end = START + step * STEP + 50_000 + noise(rank, step, 7) % 1024;
            script.call(4, done + 100, end, |pen| pen.operation(collective(Needs::Everyone, record::NO_PEER, 8)));
        }
    }
    script.call(5, START + steps * STEP, START + (steps + 1) * STEP, |_| {});
}
