use std::fs;
use std::path::Path;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Code, Life, Process, Site};

fn new_folder(path: &Path) -> Folder {
    Folder::create(path.to_owned(), Manifest { id: "1".into(), ..Manifest::default() }).unwrap()
}

fn process(pid: u32, calls: u64) -> Process {
    let code = Code { sites: vec![Site { procedure: "MPI_Send".into(), ..Site::default() }], ..Code::default() };
    let mut process = Process { code: Arc::new(code), ..Process::default() };
    (process.identity.pid, process.recording.calls) = (pid, calls);
    process
}

fn read(path: &Path) -> Contents {
    let mut contents = Contents::new(Folder::open(path.to_owned()).unwrap());
    contents.refresh();
    contents
}

fn pids_and_calls(contents: &Contents) -> Vec<(u32, u64)> {
    contents.processes().map(|process| (process.identity.pid, process.recording.calls)).collect()
}

#[test]
fn a_reader_follows_a_process_from_snapshots_to_the_log() {
    let scratch = tempfile::tempdir().unwrap();
    let mut writer = new_folder(scratch.path()).node_writer("n1.example");
    let mut contents = read(scratch.path());
    for calls in 1..4 {
        writer.snapshot(Heartbeat::default(), vec![process(1, calls), process(2, calls)]).unwrap();
        assert!(contents.refresh() && !contents.refresh());
        assert_eq!(pids_and_calls(&contents), [(1, calls), (2, calls)]);
    }
    let live = &contents.nodes["n1.example"].live;
    assert!(Arc::ptr_eq(&live[0].code, &live[1].code) && *live[0] == process(1, 3));

    // An agent that is killed between the two writes leaves a process in both, and its successor logs it again.
    writer.log_ended(vec![process(1, 9)]).unwrap();
    writer.log_ended(vec![process(1, 9)]).unwrap();
    assert!(contents.refresh());
    assert_eq!(pids_and_calls(&contents), [(1, 9), (2, 3)]);
    assert!(contents.damage(true).is_empty());
}

#[test]
fn equal_histories_are_kept_whole_and_many_different_ones_keep_their_ends() {
    let kept = |scopes: u64| {
        let with_history = |pid: u32| {
            let call =
                |ordinal| crate::CollectiveCall { scope: u64::from(pid) % scopes, ordinal, ..Default::default() };
            let mut process = process(pid, 0);
            process.recording.collectives = (1..=4096).map(call).collect();
            process
        };
        let history = batch::Batch::pack((0..32).map(with_history)).unpack()[0].recording.collectives.clone();
        (history.len(), history[history.len() - 1].ordinal)
    };
    assert_eq!([kept(4), kept(32)], [(4096, 4096), (512, 4096)]);
}

#[test]
fn a_torn_snapshot_leaves_the_one_before_and_the_next_agent_carries_on() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = new_folder(scratch.path());
    let mut writer = folder.node_writer("n");
    (1..3).for_each(|calls| writer.snapshot(Heartbeat::default(), vec![process(1, calls)]).unwrap());
    let newest = scratch.path().join("nodes/n.a");
    fs::write(&newest, &fs::read(&newest).unwrap()[..40]).unwrap();
    let mut contents = read(scratch.path());
    assert_eq!(pids_and_calls(&contents), [(1, 1)]);
    assert_eq!((contents.damage(false).len(), contents.damage(true).len()), (0, 1));

    folder.node_writer("n").snapshot(Heartbeat::default(), vec![process(1, 3)]).unwrap();
    contents.refresh();
    assert_eq!(pids_and_calls(&contents), [(1, 3)]);
}

#[test]
fn silence_lasts_until_the_next_snapshot() {
    let scratch = tempfile::tempdir().unwrap();
    let mut writer = new_folder(scratch.path()).node_writer("n");
    writer.snapshot(Heartbeat::default(), vec![process(1, 1)]).unwrap();
    let mut contents = read(scratch.path());
    assert!(contents.nodes.get_mut("n").unwrap().mark_silent());
    for expected in [Life::Silent, Life::Alive] {
        contents.refresh();
        assert_eq!(contents.processes().next().unwrap().watch.life, expected);
        writer.snapshot(Heartbeat::default(), vec![process(1, 1)]).unwrap();
    }
}

#[test]
fn a_frame_that_arrives_in_pieces_is_read_once_it_is_whole() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut requests, request) = (new_folder(scratch.path()).requests(), Request::Stop { job: "j".into() });
    for byte in frame::named(&request).unwrap() {
        assert_eq!(requests.read(), []);
        log::append(&scratch.path().join(REQUESTS), &[byte]).unwrap();
    }
    assert_eq!((requests.read(), requests.damage(true)), (vec![request], None));
}

#[test]
fn a_newer_format_is_refused() {
    let scratch = tempfile::tempdir().unwrap();
    let future = frame::wrap(rmp_serde::to_vec("anything"), FORMAT_VERSION + 1, 0).unwrap();
    fs::write(scratch.path().join(MANIFEST), future).unwrap();
    assert!(Folder::is_at(scratch.path()));
    assert!(Folder::open(scratch.path().to_owned()).unwrap_err().to_string().contains("use a newer one"));
}

#[test]
fn many_nodes_are_all_read() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = new_folder(scratch.path());
    for node in 0..100 {
        folder.node_writer(&format!("n{node:03}")).snapshot(Heartbeat::default(), vec![process(node, 1)]).unwrap();
    }
    assert_eq!(pids_and_calls(&read(scratch.path())), (0..100).map(|node| (node, 1)).collect::<Vec<_>>());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Bytes are replaced by others, or by more or fewer, which covers flips, holes and cuts.
    #[test]
    fn damage_costs_only_the_frames_that_it_touches_and_is_named(
        start in any::<prop::sample::Index>(),
        removed in prop_oneof![0..4usize, 0..2000usize],
        inserted in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, path) = (new_folder(scratch.path()), scratch.path().join("nodes/n.log"));
        let (mut writer, mut frames) = (folder.node_writer("n"), Vec::new());
        for pid in 0..8 {
            let before = fs::metadata(&path).unwrap().len() as usize;
            writer.log_ended(vec![process(pid, 5)]).unwrap();
            frames.push(fs::read(&path).unwrap().split_off(before));
        }
        folder.append_to_journal(&Entry::Finished(Finish { status: 0, processes: 8 })).unwrap();

        let mut bytes = frames.concat();
        let start = start.index(bytes.len());
        bytes.splice(start..(start + removed).min(bytes.len()), inserted);
        fs::write(&path, &bytes).unwrap();

        let contents = read(scratch.path());
        let intact = (0..).zip(&frames).filter(|(_, frame)| bytes.windows(frame.len()).any(|window| window == *frame));
        prop_assert_eq!(pids_and_calls(&contents), intact.map(|(pid, _)| (pid, 5)).collect::<Vec<_>>());
        prop_assert_eq!(contents.damage(true).is_empty(), bytes == frames.concat());
    }
}

/// An archive of one process, whose only source file is `/src/a.c`.
fn archive_in(scratch: &Path) -> Vec<u8> {
    let folder = new_folder(scratch);
    folder.node_writer("n").log_ended(vec![process(1, 5)]).unwrap();
    let mut bytes = Vec::new();
    let mut writer = ArchiveWriter::new(&mut bytes, folder.manifest.as_ref().unwrap(), &[]).unwrap();
    writer.add_source("/src/a.c", "text").unwrap();
    writer.add_nodes(&read(scratch)).unwrap();
    writer.finish().unwrap();
    bytes
}

#[test]
fn an_archives_links_and_stray_names_are_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let (bytes, path) = (archive_in(scratch.path()), scratch.path().join("archive"));
    let mut tar = tar::Builder::new(Vec::new());
    for (name, kind) in [
        ("mpiscope-run/nodes/n.log", tar::EntryType::Symlink),
        ("mpiscope-run/nodes/other.log", tar::EntryType::Link),
        ("mpiscope-run/nodes/device.log", tar::EntryType::Char),
        ("../escaped", tar::EntryType::Regular),
        (scratch.path().join("escaped").to_str().unwrap(), tar::EntryType::Regular),
    ] {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_link_name(scratch.path().join("nodes/n.log")).unwrap();
        header.set_size(0);
        header.set_cksum();
        tar.append(&header, &[][..]).unwrap();
    }
    fs::write(&path, [tar.get_ref().clone(), bytes].concat()).unwrap();
    let contents = read(&path);
    assert_eq!((pids_and_calls(&contents), contents.damage(true)), (vec![(1, 5)], vec![]));
    assert_eq!(contents.folder.packed_source("/src/a.c").as_deref(), Some("text"));
    assert!(!scratch.path().join("escaped").exists());
}

#[test]
fn a_folders_links_pipes_and_holes_are_not_read_or_written() {
    use std::os::unix::fs::symlink;
    let scratch = tempfile::tempdir().unwrap();
    let [theirs, ours] = ["theirs", "ours"].map(|name| scratch.path().join(name));
    [&theirs, &ours].into_iter().for_each(|path| fs::create_dir(path).unwrap());
    tar::Archive::new(&archive_in(&ours)[..]).unpack(&ours).unwrap();
    let folder = new_folder(&theirs);
    symlink(ours.join("mpiscope-run/sources"), theirs.join("sources")).unwrap();
    symlink(ours.join("nodes/n.log"), theirs.join("nodes/n.log")).unwrap();
    fs::remove_file(theirs.join(REQUESTS)).unwrap();
    symlink(ours.join("victim"), theirs.join(REQUESTS)).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(theirs.join("nodes/pipe.log")).status().unwrap().success());
    fs::File::create(theirs.join(JOURNAL)).unwrap().set_len(1 << 40).unwrap();

    let contents = read(&theirs);
    let damage = contents.damage(true).join("\n");
    assert!(["is a link", "no regular file", "a hole"].iter().all(|why| damage.contains(why)), "{damage}");
    assert_eq!((contents.processes().count(), folder.packed_source("/src/a.c")), (0, None));
    assert!(folder.post(&Request::Stop { job: String::new() }).is_err() && !ours.join("victim").exists());
}

#[test]
fn an_archive_that_is_cut_anywhere_says_so() {
    let scratch = tempfile::tempdir().unwrap();
    let (bytes, path) = (archive_in(scratch.path()), scratch.path().join("archive"));
    for length in (0..bytes.len() - 512).step_by(64) {
        fs::write(&path, &bytes[..length]).unwrap();
        assert!(Folder::open(path.clone()).ok().is_none_or(|folder| folder.is_cut_archive()), "{length}");
    }
}
