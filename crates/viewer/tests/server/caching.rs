//! The index on disk.

use std::fs;
use std::os::unix::fs::MetadataExt;

use mpiscope_viewer::Cache;
use serde_json::json;

use crate::support::{Client, write_ring};

#[test]
fn a_large_trace_is_indexed_once_and_again_if_the_cache_is_damaged() {
    let (run, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write_ring(run.path(), 5, 40_000, 2);
    let view = || {
        let client = Client::of(run.path(), Cache { folder: Some(folder.path().into()), most_bytes: u64::MAX });
        (client.edition, client.ask("statistics", json!({"from": 12_345, "to": 987_654_321})))
    };
    let files = || fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    // By the nodes' own clocks, then aligned, then with messages.
    let (editions, first) = view();
    assert_eq!((editions, files().len()), (3, 3));
    assert!(files().iter().all(|file| file.metadata().unwrap().mode() & 0o077 == 0));
    assert_eq!(view(), (1, first.clone()));
    for file in files() {
        fs::remove_file(&file).unwrap();
        fs::write(file, "damaged").unwrap();
    }
    assert_eq!(view(), (3, first));
}

#[test]
fn without_room_messages_are_kept_as_sums_and_the_page_is_told() {
    let run = tempfile::tempdir().unwrap();
    write_ring(run.path(), 6, 3000, 1);
    let client = Client::of(run.path(), Cache { folder: None, most_bytes: 20_000 });
    let summary = &client.ask("status", json!({"edition": 0}))["summary"];
    let (cut, end) = (summary["only_sums_from"].as_u64().unwrap(), summary["end"].as_u64().unwrap());
    assert!(cut < end);
    let matrix = client.ask("matrix", json!({"from": 0, "to": end + 1, "sender": 0, "receiver": 0, "ranks": 3}));
    assert_eq!([0, 1, 2].map(|cell| matrix["cells"][cell][2].clone()), [3000; 3]);
}
