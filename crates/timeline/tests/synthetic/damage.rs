//! A damaged trace gives what is intact, names the rest, and never a wrong message.

use std::fs;
use std::path::Path;

use model::Job;
use mpiscope_timeline::{Batch, Source, Trace, profile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use record::folder::{Contents, Folder};
use record::trace::{Block, Decoder};

use crate::random::{Program, found_messages};

fn reopen(folder: &Path) -> Trace {
    let mut contents = Contents::new(Folder::open(folder.into()).unwrap());
    contents.refresh();
    let job = Job::group(contents.processes().cloned()).remove(0);
    Trace::open(Source {
        contents: &contents,
        job: &job,
        report: Default::default(),
        paths: Vec::new(),
        is_live: false,
    })
}

#[test]
fn a_write_that_was_cut_short_and_repeated_loses_nothing() {
    let (program, folder) = (Program::new(1, 3, 9000, 5000), tempfile::tempdir().unwrap());
    program.write(folder.path(), 1, |_, time| time as i64);
    let path = folder.path().join("nodes/node0.trace");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, [&bytes[..bytes.len() / 2], &bytes].concat()).unwrap();
    assert_eq!(found_messages(&reopen(folder.path())), program.shown_messages());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_cut_or_a_changed_byte_is_named(at: prop::sample::Index, is_cut: bool) {
        let (program, folder) = (Program::new(2, 3, 9000, 5000), tempfile::tempdir().unwrap());
        program.write(folder.path(), 1, |_, time| time as i64);
        let path = folder.path().join("nodes/node0.trace");
        let mut bytes = fs::read(&path).unwrap();
        let at = at.index(bytes.len());
        if is_cut { bytes.truncate(at) } else { bytes[at] ^= 0x55 }
        fs::write(&path, bytes).unwrap();
        let (trace, expected) = (reopen(folder.path()), program.shown_messages());
        prop_assert!(!profile(&trace).notices.is_empty());
        for (size, .., sent, received) in found_messages(&trace) {
            let original = expected[expected.partition_point(|message| message.0 < size)];
            prop_assert_eq!((size, received - sent), (original.0, original.4 - original.3));
        }
    }

    #[test]
    fn any_bytes_decode_to_an_end(
        events in prop::collection::vec(prop_oneof![1..14u8, 1..14u8, any::<u8>()], 0..2000),
        times: Vec<u8>,
    ) {
        let (length, mut batch) = (events.len(), Batch::default());
        let mut decoder = Decoder::new(Block { events, times });
        for _ in 0..=length {
            decoder.read(&mut batch, 4);
            prop_assert!(batch.calls.iter().all(|call| call.begin <= call.end && batch.notes(call).len() <= length));
        }
        prop_assert!(batch.calls.is_empty());
    }
}
