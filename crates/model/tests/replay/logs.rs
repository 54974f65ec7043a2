use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use mpiscope_model::replay::{Kind, Replay};
use record::log::*;

pub const WORLD: u64 = 1;
pub const WINDOW: u64 = 2;
pub const INTS: u32 = 11;
pub const REALS: u32 = 12;

pub fn data(pattern: u32, count: u64) -> Signature {
    Signature { pattern, bytes: 4 * count }
}

pub fn send(peer: i32, tag: i32, mode: Mode, data: Signature, request: Request) -> Action {
    Action::Send { envelope: Envelope { scope: WORLD, peer, tag }, mode, data, request }
}

pub fn receive(peer: i32, tag: i32, data: Signature, request: Request) -> Action {
    Action::Receive { envelope: Envelope { scope: WORLD, peer, tag }, data, request }
}

pub fn to(peer: i32, tag: i32) -> Action {
    send(peer, tag, Mode::Standard, data(INTS, 1), BLOCKING)
}

pub fn from(peer: i32, tag: i32) -> Action {
    receive(peer, tag, data(INTS, 1), BLOCKING)
}

pub fn wait(request: Request) -> Action {
    Action::Complete { request, outcome: Outcome::Done, chosen: false }
}

pub fn took(request: Request, source: i32, tag: i32, unseen: bool) -> Action {
    Action::Complete { request, outcome: Outcome::Took(Found { source, tag, unseen }), chosen: false }
}

pub fn collective(scope: u64, procedure: &str, root: i32, each: Signature) -> Action {
    let (sends, receives) = (Amounts::Each(each), Amounts::Each(each));
    let call = Collective { procedure: procedure.into(), root, sends, receives, terms: Vec::new() };
    Action::Collective { scope, call: Box::new(call), request: BLOCKING }
}

pub fn barrier() -> Action {
    collective(WORLD, "MPI_Barrier", record::NO_PEER, data(0, 0))
}

/// A rank's log in chunks of this many steps. Each distinct action has a site of its own.
pub fn chunks(rank: usize, size: usize, actions: &[Action], per_chunk: usize) -> Vec<Chunk> {
    thread_local!(static RING: &'static Ring = Ring::leaked());
    let ring = RING.with(|ring| *ring);
    let (mut writer, mut chunks, mut offset) = (Writer::new(ring), Vec::new(), 0);
    for (id, name, class) in [(INTS, "MPI_INT", Class::Integer), (REALS, "MPI_FLOAT", Class::Real)] {
        writer.pattern(&Pattern { id, runs: vec![(Basic { name: name.into(), class, size: 4 }, 1)] });
    }
    let open = |scope, window| {
        Action::Open(Membership { scope, rank: rank as u32, size: size as u32, window, ..Membership::default() })
    };
    let opening = [open(WORLD, None), open(WINDOW, Some(Exposure { bytes: Some(40), displacement_unit: 4 }))];
    let all: Vec<&Action> = opening.iter().chain(actions).chain([&Action::Finalize]).collect();
    for part in all.chunks(per_chunk) {
        for action in part {
            let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(format!("{action:?}"));
            writer.step(key, || Step { site: key as u32, action: (*action).clone() });
        }
        let mut chunk = Chunk::default();
        ring.take(&mut chunk);
        chunk.offset = offset;
        offset += chunk.bytes.len() as u64;
        chunks.push(chunk);
    }
    chunks
}

/// Feeds the logs bit by bit, as in a live job.
pub fn replay(logs: &[Vec<Action>], per_chunk: usize) -> Replay {
    let logs: Vec<Vec<Chunk>> =
        logs.iter().enumerate().map(|(rank, log)| chunks(rank, logs.len(), log, per_chunk)).collect();
    let mut replay = Replay::default();
    replay.expect(logs.len());
    for index in 0..logs.iter().map(Vec::len).max().unwrap_or(0) {
        for (rank, chunk) in (0..).zip(&logs).filter_map(|(rank, log)| Some((rank, log.get(index)?))) {
            replay.add(rank, chunk);
            replay.advance(Instant::now() + Duration::from_secs(60));
        }
    }
    replay.catch_up(true);
    replay
}

/// Each breach's kind and whether it is sure; the same however the logs arrive.
pub fn found(logs: &[Vec<Action>]) -> Vec<(Kind, bool)> {
    let [whole, piecemeal] = [usize::MAX, 1].map(|per_chunk| {
        let mut found: Vec<_> =
            replay(logs, per_chunk).breaches.iter().map(|breach| (breach.kind.clone(), breach.is_sure)).collect();
        found.dedup();
        found
    });
    assert_eq!(whole, piecemeal);
    whole
}
