//! A sampled variable's course on some ranks, with no more points than the pixels can show.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use timeline::{Rank, Time};

use super::{Reading, time_range};

const WIDEST: u64 = 8192;

#[derive(Deserialize)]
pub struct SamplesQuestion {
    variable: String,
    ranks: Vec<Rank>,
    from: Time,
    to: Time,
    width: u64,
}

/// For each rank, times and the values that hold from them on.
pub fn samples(reading: &Reading, question: &SamplesQuestion) -> Result<Vec<Vec<(Time, f64)>>> {
    let (trace, range) = (reading.trace, time_range(question.from, question.to)?);
    let variable =
        trace.variables.iter().position(|name| *name == question.variable).context("there is no such variable")?;
    let size = trace.ranks.len();
    ensure!(
        question.ranks.len() <= size && question.ranks.iter().all(|&rank| (rank as usize) < size),
        "there is no such rank"
    );
    let pixel = ((range.end - range.start) / question.width.clamp(1, WIDEST)).max(1);
    let course = |&rank: &Rank| {
        let all = if reading.is_cancelled() { Vec::new() } else { trace.samples(rank) };
        let all: Vec<(Time, f64)> =
            all.iter().filter(|it| it.variable as usize == variable).map(|it| (it.time, it.value)).collect();
        let first = all.partition_point(|&(time, _)| time <= range.start).saturating_sub(1);
        let shown = &all[first..all.partition_point(|&(time, _)| time <= range.end).max(first)];
        shown.chunk_by(|a, b| a.0 / pixel == b.0 / pixel).flat_map(outline).collect()
    };
    Ok(question.ranks.iter().map(course).collect())
}

/// The least, the greatest and the last of one pixel's samples, in their order.
fn outline(samples: &[(Time, f64)]) -> Vec<(Time, f64)> {
    let by_value = |a: &&(Time, f64), b: &&(Time, f64)| a.1.total_cmp(&b.1);
    let chosen = [samples.iter().min_by(by_value), samples.iter().max_by(by_value), samples.last()];
    let mut chosen: Vec<(Time, f64)> = chosen.into_iter().flatten().copied().collect();
    chosen.sort_by_key(|&(time, _)| time);
    chosen.dedup();
    chosen
}
