//! Random programs, and a client for the server that shows them.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mpiscope_viewer::{Cache, Run, Server};
use record::Needs;
use record::folder::{Contents, Folder};
use record::trace::Departure;
use serde_json::{Value, json};
use timeline::synthetic::{Synthetic, collective, operation};
use timeline::{Role, Time, Trace};

pub const RANKS: u32 = 3;
const FUNCTIONS: [&str; 5] = ["MPI_Init", "MPI_Send", "MPI_Recv", "MPI_Barrier", "MPI_Test"];

/// A ring whose pace varies by orders of magnitude, with polls and now and then a barrier.
pub fn write_ring(folder: &Path, seed: u64, steps: usize, nodes: u32) {
    let (mut random, mut now) = (Rng::with_seed(seed), [1000; RANKS as usize]);
    let mut calls: [Vec<(u16, Time, Time, u64)>; RANKS as usize] = Default::default();
    for _ in 0..steps {
        let scale = if random.u32(..200) == 0 { 10_000_000 } else { 3000 };
        let sent = now.map(|now| now + random.u64(1..scale));
        for (rank, calls) in calls.iter_mut().enumerate() {
            let polls = random.u64(..4);
            let posted = sent[rank] + 500 + random.u64(..500);
            now[rank] = posted.max(sent[(rank + 2) % 3]) + random.u64(1..900);
            calls.push((1, sent[rank], sent[rank] + random.u64(..200), 8 << random.u8(..4)));
            calls.extend((0..polls).map(|poll| (4, sent[rank] + 250 + 50 * poll, sent[rank] + 280 + 50 * poll, 0)));
            calls.push((2, posted, now[rank], 64));
        }
        if random.u32(..20) == 0 {
            let left = now.into_iter().max().unwrap() + 700;
            calls.iter_mut().zip(now).for_each(|(calls, now)| calls.push((3, now + 10, left, 0)));
            now = [left; 3];
        }
    }
    let mut run = Synthetic::create(folder, RANKS, &FUNCTIONS).unwrap();
    for (rank, calls) in (0..).zip(calls) {
        let node = rank as u32 % nodes;
        let added =
            run.add_rank(rank as u32, node as usize, &|time| time as i64 + 50_000 * i64::from(node), |script| {
                script.call(0, 0, 1000, |_| {});
                for (site, begin, end, bytes) in calls {
                    let departure = if site == 4 { Departure::PolledInVain } else { Departure::Acted };
                    script.call_as(0, site, begin, Some((end, departure)), |pen| match site {
                        1 => pen.operation(operation(Role::Send, (rank + 1) % 3, 7, bytes)),
                        2 => pen.operation(operation(Role::Receive, (rank + 2) % 3, 7, bytes)),
                        3 => pen.operation(collective(Needs::Everyone, record::NO_PEER, 0)),
                        _ => {}
                    });
                }
            });
        added.unwrap();
    }
    run.finish().unwrap();
}

pub fn open(folder: &Path) -> Trace {
    let mut contents = Contents::new(Folder::open(folder.into()).unwrap());
    contents.refresh();
    let job = model::Job::group(contents.processes().cloned()).pop().unwrap();
    let (report, paths) = Default::default();
    Trace::open(timeline::Source { contents: &contents, job: &job, report, paths, is_live: false })
}

struct Stored(Box<Path>);

impl Run for Stored {
    fn open_unaligned(&self) -> anyhow::Result<Trace> {
        Ok(open(&self.0))
    }

    fn source(&self, _file: &str) -> Option<String> {
        None
    }
}

pub struct Client {
    pub port: u16,
    pub token: String,
    pub edition: u64,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Client {
    /// Starts a server, and waits until it has done all its work.
    pub fn of(folder: &Path, cache: Cache) -> Self {
        let (server, run, trace) = (Server::bind(0).unwrap(), Stored(folder.into()), open(folder));
        let token = server.url().split('/').nth(3).unwrap().into();
        let (mut client, began) = (Self { port: server.port, token, edition: 0 }, Instant::now());
        std::thread::spawn(move || server.serve(run, trace, cache));
        loop {
            let status = client.ask("status", json!({"edition": 0}));
            client.edition = status["edition"].as_u64().unwrap();
            if status["stage"] == "ready" {
                return client;
            }
            assert!(status["stage"].is_string() && began.elapsed() < Duration::from_secs(120), "{status}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    pub fn without_cache(folder: &Path) -> Self {
        Self::of(folder, Cache { folder: None, most_bytes: u64::MAX })
    }

    pub fn send(&self, method: &str, path: &str, host: &str, body: &str) -> Response {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let headers = format!("Host: {host}\r\nConnection: close\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|four| four == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Response { status: head[9..12].parse().unwrap(), head, body }
    }

    pub fn post(&self, name: &str, mut question: Value) -> Response {
        question.as_object_mut().unwrap().entry("edition").or_insert(self.edition.into());
        self.send("POST", &format!("/{}/{name}", self.token), "localhost", &question.to_string())
    }

    #[track_caller]
    pub fn ask(&self, name: &str, question: Value) -> Value {
        let Response { status, body, .. } = self.post(name, question);
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&body));
        serde_json::from_slice(&body).unwrap()
    }

    /// With each column's shares, as `[kind, 255ths]`, under `cells`.
    pub fn picture(&self, question: Value) -> Value {
        let body = self.post("picture", question).body;
        let (length, rest) = body.split_first_chunk().unwrap();
        let (json, mut bytes) = rest.split_at(u32::from_le_bytes(*length) as usize);
        let (mut picture, mut cells) = (serde_json::from_slice::<Value>(json).unwrap(), Vec::new());
        while let Some((&count, rest)) = bytes.split_first() {
            let (shares, rest) = rest.split_at(3 * usize::from(count));
            cells.push(shares.chunks(3).map(|share| json!([share[0], share[2]])).collect::<Value>());
            bytes = rest;
        }
        picture["cells"] = cells.into();
        picture
    }
}
