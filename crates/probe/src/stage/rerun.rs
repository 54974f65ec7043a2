//! Following a recording, and leaving it.

use std::io::Write;
use std::time::{Duration, Instant};

use record::choices::{Choice, Departure, Exchange, Script, Token};
use record::log::Chunk;

use super::{Turn, pace, site_of};

/// How long a rank waits for a word from its agent.
const AGENT_PATIENCE: Duration = Duration::from_secs(20);
/// After this a wait stops spinning, since its peer may be held in a debugger.
const SPIN: Duration = Duration::from_millis(2);
const PAUSE: Duration = Duration::from_micros(200);

pub enum Rerun {
    /// The script is fetched at the first choice.
    Ahead(Duration),
    Following(Script, Duration),
    Free,
}

impl Rerun {
    pub fn new(patience: Option<Duration>) -> Self {
        patience.map_or(Self::Free, Self::Ahead)
    }
}

/// What the recorded run did in a call.
pub enum Cue {
    Free,
    Miss,
    Make(Choice),
}

fn fetch(exchange: &Exchange) -> Option<Script> {
    exchange.ask_for_script(pace::place());
    let (mut script, mut heard) = (Chunk::default(), Instant::now());
    while script.steps != script.bytes.len() as u64 + 1 && heard.elapsed() < AGENT_PATIENCE {
        std::thread::sleep(PAUSE);
        if exchange.script.take(&mut script) > 0.0 {
            heard = Instant::now();
        }
    }
    Script::decode(&script.bytes)
}

impl Turn {
    #[inline(always)]
    pub fn cue(&mut self) -> Cue {
        if matches!(self.stage.rerun, Rerun::Free) { Cue::Free } else { self.read_cue() }
    }

    fn read_cue(&mut self) -> Cue {
        if let Rerun::Ahead(patience) = self.stage.rerun {
            match fetch(self.stage.exchange) {
                Some(script) => self.stage.rerun = Rerun::Following(script, patience),
                None => self.leave(Departure::NoScript),
            }
        }
        let Rerun::Following(script, _) = &mut self.stage.rerun else { return Cue::Free };
        match script.advance() {
            Ok(None) => return Cue::Miss,
            Ok(Some(Choice::Open)) => {}
            Ok(Some(choice)) => return Cue::Make(choice),
            Err(reason) => self.leave(reason),
        }
        Cue::Free
    }

    /// Whether the call is free to be perturbed.
    pub fn is_free(&self) -> bool {
        matches!(self.stage.rerun, Rerun::Free)
    }

    /// Polls for the recorded outcome, and leaves the recording if it does not come.
    pub fn await_cue<T>(&mut self, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
        let Rerun::Following(_, patience) = self.stage.rerun else { return None };
        let began = Instant::now();
        loop {
            // Taken first: the rank itself may be stopped for long, just after a poll.
            let waited = began.elapsed();
            if let Some(outcome) = poll() {
                return Some(outcome);
            } else if waited >= patience {
                self.leave(Departure::NeverCame);
                return None;
            }
            if waited < SPIN { std::thread::yield_now() } else { std::thread::sleep(PAUSE) }
        }
    }

    /// The recording has another call here.
    pub fn stray<T>(&mut self) -> Option<T> {
        self.leave(Departure::OtherCall);
        None
    }

    #[cold]
    pub fn leave(&mut self, reason: Departure) {
        let (Rerun::Ahead(patience) | Rerun::Following(_, patience)) = self.stage.rerun else { return };
        self.stage.rerun = Rerun::Free;
        self.stage.writer.write(&Token::Left { choices: self.stage.choices, site: site_of(self.thread), reason });
        // Someone at a debugger cannot wait for the run's last lines.
        if patience == Duration::MAX && reason != Departure::Ended {
            let (rank, call) = (pace::place().rank, self.thread.outer.get().entry.name());
            let line = format!("mpiscope: rank {rank} leaves the recording in {call}: {}\n", reason.explanation());
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}
