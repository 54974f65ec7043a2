//! Opens and indexes the trace in the background, and publishes each stage as soon as it can be shown.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;
use timeline::{Alignment, Trace};

use crate::index::{Calls, FORMAT, Replayed, Stored, index_calls, index_replay};
use crate::{Cache, Run};

/// A smaller trace is indexed in a moment, and is not worth a file.
const SMALLEST_CACHED: u64 = 1 << 20;
/// A live job is read again after this long, or after this many times as long as the last reading took.
const SHORTEST_REST: Duration = Duration::from_secs(2);
const REST_FACTOR: u32 = 3;
/// A page that hears nothing asks again after this long.
const LONGEST_SILENCE: Duration = Duration::from_millis(500);

/// The trace at one moment, and as much of its index as there was.
pub struct Edition {
    pub number: u64,
    pub trace: Arc<Trace>,
    pub calls: Arc<Stored<Calls>>,
    pub replayed: Option<Stored<Replayed>>,
}

#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    #[default]
    Reading,
    Aligning,
    Matching,
    Ready,
    Failed(String),
}

#[derive(Serialize)]
pub struct Status {
    /// The newest; 0 before the first.
    pub edition: u64,
    stage: Stage,
    /// Of this stage, from 0 to 1.
    progress: f64,
}

#[derive(Default)]
struct Shelf {
    /// The newest first. The one before it is kept for requests that were on their way.
    editions: [Option<Arc<Edition>>; 2],
    stage: Stage,
    /// A page has asked since the trace was last read.
    is_watched: bool,
}

impl Shelf {
    fn newest(&self) -> u64 {
        self.editions[0].as_ref().map_or(0, |edition| edition.number)
    }
}

pub struct Loader {
    pub run: Box<dyn Run>,
    cache: Cache,
    shelf: Mutex<Shelf>,
    changed: Condvar,
    done: AtomicU64,
    to_do: AtomicU64,
}

impl Loader {
    pub fn start(run: Box<dyn Run>, unaligned: Trace, cache: Cache) -> Arc<Self> {
        let (shelf, changed, done, to_do) = Default::default();
        let loader = Arc::new(Self { run, cache, shelf, changed, done, to_do });
        let shared = loader.clone();
        std::thread::spawn(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| shared.follow(unaligned)));
            if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("mpiscope has failed"))) {
                shared.begin(Stage::Failed(format!("{error:#}")), 0);
            }
        });
        loader
    }

    pub fn edition(&self, number: u64) -> Option<Arc<Edition>> {
        self.shelf.lock().unwrap().editions.iter().flatten().find(|edition| edition.number == number).cloned()
    }

    /// Waits a little for an edition other than `seen`.
    pub fn status(&self, seen: u64) -> Status {
        let mut shelf = self.shelf.lock().unwrap();
        shelf.is_watched = true;
        self.changed.notify_all();
        let (shelf, _) = self.changed.wait_timeout_while(shelf, LONGEST_SILENCE, |now| now.newest() == seen).unwrap();
        let [done, to_do] = [&self.done, &self.to_do].map(|count| count.load(Ordering::Relaxed) as f64);
        Status { edition: shelf.newest(), stage: shelf.stage.clone(), progress: (done / to_do.max(1.0)).min(1.0) }
    }

    fn follow(&self, mut trace: Trace) -> Result<()> {
        let mut is_first = true;
        loop {
            let (began, is_live) = (Instant::now(), trace.is_live);
            self.load(trace, std::mem::take(&mut is_first))?;
            if !is_live {
                return Ok(());
            }
            std::thread::sleep(SHORTEST_REST.max(began.elapsed() * REST_FACTOR));
            // A viewer that was forgotten must not keep a login node busy.
            self.changed.wait_while(self.shelf.lock().unwrap(), |shelf| !shelf.is_watched).unwrap().is_watched = false;
            trace = self.run.open_unaligned()?;
        }
    }

    /// Only the first reading is shown in stages: later, arrows would come and go.
    fn load(&self, mut trace: Trace, in_stages: bool) -> Result<()> {
        let key = (!trace.is_live && trace.stored_bytes >= SMALLEST_CACHED).then(|| cache_key(&trace));
        let name = |part: &str| key.map(|key| format!("{key:016x}.{part}"));
        let begin = |stage, to_do| in_stages.then(|| self.begin(stage, to_do));
        let blocks = trace.lanes.iter().map(|lane| lane.blocks.len() as u64).sum();
        let build_calls = |trace: &Trace, name: Option<&str>| {
            begin(Stage::Reading, blocks);
            let read = |blocks| _ = self.done.fetch_add(blocks as u64, Ordering::Relaxed);
            self.cache.build(name, |file| index_calls(trace, file, read)).context("cannot write the trace's index")
        };

        if !trace.has_one_clock() {
            let alignment = match name("clocks").and_then(|name| self.cache.find::<Alignment>(&name)) {
                Some(found) => found,
                None => {
                    if in_stages {
                        let rough = Arc::new(self.run.open_unaligned()?);
                        let calls = Arc::new(build_calls(&rough, None)?.0);
                        self.publish(rough, calls, None, Stage::Aligning);
                    }
                    let found = trace.find_alignment();
                    let (built, draft) = self.cache.build(name("clocks").as_deref(), |_| Ok(found.clone()))?;
                    self.cache.keep(draft);
                    built
                }
            };
            trace.align(&alignment.directory);
        }

        let trace = Arc::new(trace);
        let (calls, draft) = match name("calls").and_then(|name| self.cache.find(&name)) {
            Some(found) => (found, None),
            None => build_calls(&trace, name("calls").as_deref())?,
        };
        let calls = Arc::new(calls);
        if let Some(found) = name("links").and_then(|name| self.cache.find(&name)) {
            self.publish(trace, calls, Some(found), Stage::Ready);
            self.cache.keep(draft);
            return Ok(());
        }
        if in_stages {
            self.begin(Stage::Matching, trace.end);
            self.publish(trace.clone(), calls.clone(), None, Stage::Matching);
        }
        self.cache.keep(draft);
        let reached = |time| self.done.store(time, Ordering::Relaxed);
        let built = self.cache.build(name("links").as_deref(), |file| index_replay(&trace, file, reached));
        let (replayed, draft) = built.context("cannot write the index of messages")?;
        self.publish(trace, calls, Some(replayed), Stage::Matching);
        self.cache.keep(draft);
        self.begin(Stage::Ready, 0);
        Ok(())
    }

    fn begin(&self, stage: Stage, to_do: u64) {
        self.done.store(0, Ordering::Relaxed);
        self.to_do.store(to_do, Ordering::Relaxed);
        self.shelf.lock().unwrap().stage = stage;
    }

    fn publish(&self, trace: Arc<Trace>, calls: Arc<Stored<Calls>>, replayed: Option<Stored<Replayed>>, stage: Stage) {
        let mut shelf = self.shelf.lock().unwrap();
        let edition = Edition { number: shelf.newest() + 1, trace, calls, replayed };
        shelf.editions = [Some(Arc::new(edition)), shelf.editions[0].take()];
        shelf.stage = stage;
        self.changed.notify_all();
    }
}

/// The index names sites, functions and lanes by their numbers, so those are part of the key.
fn cache_key(trace: &Trace) -> u64 {
    let mut hasher = DefaultHasher::new();
    (env!("CARGO_PKG_VERSION"), FORMAT, &trace.id, trace.stored_bytes, trace.end).hash(&mut hasher);
    (&trace.functions, trace.sites.len(), trace.scopes.len(), trace.lanes.len()).hash(&mut hasher);
    hasher.finish()
}
