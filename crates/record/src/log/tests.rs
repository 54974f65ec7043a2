use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn step(site: u32) -> Step {
    Step { site, action: Action::Finalize }
}

/// Writes the steps, and takes a chunk after every `per_chunk` of them.
fn chunks(sites: impl IntoIterator<Item = u32>, per_chunk: usize) -> Vec<Chunk> {
    let ring = Ring::leaked();
    let (mut writer, mut chunks) = (Writer::new(ring), Vec::new());
    let mut take = || {
        let mut chunk = Chunk::default();
        ring.take(&mut chunk);
        chunks.push(chunk);
    };
    for (index, site) in sites.into_iter().enumerate() {
        writer.step(site.into(), || step(site));
        if index % per_chunk == 0 {
            take();
        }
    }
    take();
    chunks
}

fn drain(reader: &mut Reader<Step>) -> Vec<u32> {
    std::iter::from_fn(|| if let Next::Step(step) = reader.read() { Some(step.site) } else { None }).collect()
}

fn read_back(chunks: &[Chunk]) -> Vec<u32> {
    let mut reader = Reader::default();
    let read = |chunk| {
        reader.add(chunk);
        drain(&mut reader)
    };
    chunks.iter().flat_map(read).collect()
}

/// Loops of loops.
fn program() -> impl Strategy<Value = Vec<u32>> {
    let repeated = |(body, times): (Vec<Vec<u32>>, usize)| body.concat().repeat(times);
    (0..6u32)
        .prop_map(|site| vec![site])
        .prop_recursive(3, 64, 4, move |inner| (prop::collection::vec(inner, 1..4), 1..6usize).prop_map(repeated))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn steps_come_back_however_the_chunks_fall(sites in program(), per_chunk in 1..50usize) {
        prop_assert_eq!(read_back(&chunks(sites.repeat(3), per_chunk)), sites.repeat(3));
    }

    #[test]
    fn a_loop_costs_the_same_however_long_it_runs(body in program()) {
        let size = |times| chunks(body.repeat(times), usize::MAX).iter().map(|chunk| chunk.bytes.len()).sum::<usize>();
        prop_assume!(body.len() < 300);
        prop_assert_eq!(size(40), size(80));
    }

    #[test]
    fn damage_ends_the_log(bytes in prop::collection::vec(0..4u8, 0..60), steps in 0..100u64) {
        let chunk = Chunk { bytes, steps, ..Chunk::default() };
        prop_assert!(read_back(&[chunk]).len() <= 200);
    }
}

#[test]
fn steps_that_never_repeat_reuse_the_slots() {
    let sites: Vec<u32> = (0..3 * SLOTS as u32).flat_map(|step| [step + 2, 0, 1]).collect();
    assert_eq!(read_back(&chunks(sites.clone(), 1000)), sites);
}

#[test]
fn skipping_periods_keeps_the_history() {
    let tail = [9, 1, 2, 3, 9, 1, 2, 3, 9, 1];
    let mut reader = Reader::<Step>::default();
    chunks([1, 2, 3].repeat(50_000).into_iter().chain(tail), usize::MAX).iter().for_each(|chunk| reader.add(chunk));
    (0..30).for_each(|_| drop(reader.read()));
    assert_eq!(reader.repetition().map(|found| (found.period, found.left)), Some((3, 149_970)));
    reader.skip(149_967);
    assert_eq!(drain(&mut reader), [&[1, 2, 3], &tail[..]].concat());
}

#[test]
fn a_lost_chunk_cuts_the_log() {
    let mut chunks = chunks(0..30, 10);
    chunks.remove(2);
    assert_eq!(read_back(&chunks), (0..11).collect::<Vec<_>>());
}
