//! Who is let in, and what they may ask.

use serde_json::json;

use crate::support::{Client, write_ring};

fn small_server() -> (Client, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    write_ring(folder.path(), 1, 10, 1);
    (Client::without_cache(folder.path()), folder)
}

#[test]
fn every_request_needs_the_token_and_a_loopback_name() {
    let ((client, _folder), (other, _other_folder)) = (small_server(), small_server());
    let token = &client.token;
    assert_eq!(token.len(), 32);
    for (method, name, body) in [("GET", "", ""), ("GET", "main.js", ""), ("POST", "status", r#"{"edition":0}"#)] {
        let status = |token: &str, host| client.send(method, &format!("/{token}/{name}"), host, body).status;
        for host in ["127.0.0.1:1", "localhost", "localhost:9000", "[::1]:9000"] {
            assert_eq!(status(token, host), 200, "{host}");
        }
        for host in ["", "example.org", "localhost.example.org", "127.0.0.1.example.org:80"] {
            assert_eq!(status(token, host), 403, "{host}");
        }
        for wrong in ["", &token[..31], &format!("{token}0"), &other.token] {
            assert_eq!(status(wrong, "localhost"), 403, "{wrong}");
        }
    }
    assert_eq!(client.send("GET", "/", "localhost", "").status, 403);
}

#[test]
fn it_serves_the_page_under_a_strict_policy_and_no_other_file() {
    let (client, _folder) = small_server();
    let get = |name: &str| client.send("GET", &format!("/{}/{name}", client.token), "localhost", "");
    assert!(["default-src 'none'", "no-referrer", "nosniff"].iter().all(|text| get("").head.contains(text)));
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/page");
    for folder in ["", "draw/", "panels/"] {
        for entry in std::fs::read_dir(format!("{page}/{folder}")).unwrap().map(Result::unwrap) {
            let name = format!("{folder}{}", entry.file_name().display());
            assert!(
                entry.path().is_dir()
                    || name == "index.html"
                    || get(&name).body == std::fs::read(entry.path()).unwrap(),
                "{name}"
            );
        }
    }
    assert_eq!(get("../Cargo.toml").status, 404);
}

#[test]
fn a_question_that_makes_no_sense_is_refused() {
    let (client, _folder) = small_server();
    let picture = |from: u64, to: u64, width: u32, lane: u32| {
        ("picture", json!({"from": from, "to": to, "width": width, "rows": [{"lanes": [lane]}], "shares": 3}))
    };
    let questions = [
        picture(5, 5, 100, 0),
        picture(0, u64::MAX, 100, 0),
        picture(0, 9, 0, 0),
        picture(0, 9, 1 << 30, 0),
        picture(0, 9, 100, 3),
        ("picture", json!({})),
        ("statistics", json!({"from": 9, "to": 1})),
        ("matrix", json!({"from": 0, "to": 9, "sender": 3, "receiver": 0, "ranks": 3})),
        ("matrix", json!({"from": 0, "to": 9, "sender": 0, "receiver": 0, "ranks": 0})),
        ("search", json!({"goal": {"longest": [0, 9]}, "sites": [99], "lanes": [0]})),
        ("inspect", json!({"lane": 3, "time": 0, "depth": 0})),
        ("inspect", json!({"lane": 0, "time": u64::MAX, "depth": 0})),
        ("site", json!({"site": 99})),
    ];
    for (name, question) in questions {
        assert_eq!(client.post(name, question.clone()).status, 400, "{name} {question}");
    }
    assert_eq!(client.post("site", json!({"edition": 99, "site": 0})).status, 410);
}
