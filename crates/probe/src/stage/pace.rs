//! When a call is perturbed, and the perturbations that change no outcome: delays, and waiting for peers.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use mpi_api::base_name;
use record::Place;
use record::choices::{Kind, Schedule};
use record::sketch::mix;

use super::wildcards::Sought;
use super::{Turn, caller, crowd, is_owner, perturbs, site_of, staging};
use crate::entry::{COUNT, Entry};
use crate::library::ask;
use crate::{lifecycle, loader};

/// A site is perturbed on its first visits, and then ever more rarely. So a loop keeps its speed, and every
/// poll succeeds in the end.
const FIRST_VISITS: u64 = 4;
/// All that a rank is held up, however long it runs.
const MOST_DELAY: Duration = Duration::from_secs(5);
const LATE_RANK: Duration = Duration::from_millis(40);
const LATEST_MESSAGE_MILLIS: u64 = 100;
const PAUSE: Duration = Duration::from_micros(500);

pub fn place() -> Place {
    static PLACE: OnceLock<Place> = OnceLock::new();
    *PLACE.get_or_init(|| lifecycle::world_place().unwrap_or_default())
}

fn schedule() -> Option<&'static Schedule> {
    staging().map(|staging| &staging.schedule)
}

#[derive(Clone, Copy)]
pub struct Luck {
    pub is_first_visit: bool,
    /// It grows by one with the seed, so that a few runs in a row try each of a few cases.
    pub number: u64,
}

impl Luck {
    /// Unlike `number`, it moves apart from other sites' as the seed grows.
    pub fn below(self, limit: u64) -> u64 {
        mix(self.number) % limit.max(1)
    }

    /// How long a call waits for other messages. Ranks are furthest apart when they first come to a place.
    pub fn wait(self) -> Duration {
        Duration::from_millis(if self.is_first_visit { 150 } else { 20 })
    }
}

impl Turn {
    /// `None` unless this visit is to be perturbed.
    #[inline(always)]
    pub fn luck(&mut self, kind: Kind) -> Option<Luck> {
        if perturbs() && self.stage.schedule.has(kind) { self.count_visit(kind) } else { None }
    }

    fn count_visit(&mut self, kind: Kind) -> Option<Luck> {
        let (schedule, rank, site) = (self.stage.schedule, place().rank, site_of(self.thread));
        let visits = self.stage.visits.entry((kind, site)).or_default();
        let visit = std::mem::replace(visits, *visits + 1);
        let parts = [schedule.seed / 16, kind as u64, rank.into(), site.into(), visit];
        let number = (parts.into_iter().fold(1, |hash, part| mix(hash ^ part)) >> 8) + schedule.seed % 16;
        (schedule.covers(rank, site) && (visit < FIRST_VISITS || visit.is_power_of_two()))
            .then_some(Luck { is_first_visit: visit == 0, number })
    }

    /// Lets MPI work, as a call that finds nothing would.
    pub fn nudge(&self) {
        if lifecycle::is_world_open() {
            let abi = &self.mpi.abi;
            Sought { source: abi.any_source, tag: abi.any_tag, comm: self.mpi.comm_self }.peek(self.mpi);
        }
    }

    fn afford(&mut self, time: Duration) -> Duration {
        let time = time.min(MOST_DELAY.saturating_sub(self.stage.delayed));
        self.stage.delayed += time;
        time
    }

    /// Gives messages time to arrive, until `is_enough`.
    pub fn linger(&mut self, time: Duration, mut is_enough: impl FnMut() -> bool) {
        let deadline = Instant::now() + self.afford(time);
        while !is_enough() && Instant::now() < deadline {
            std::thread::sleep(PAUSE);
            self.nudge();
        }
    }
}

/// Holds the rank up once more when its call returns.
pub struct Late(Duration);

impl Drop for Late {
    fn drop(&mut self) {
        std::thread::sleep(self.0);
    }
}

#[inline(always)]
pub fn delay(at: Entry) -> Option<Late> {
    if perturbs() { hold_up(at) } else { None }
}

/// Seeds in a row split the ranks by each bit of their numbers, both ways, so each rank is soon behind each other.
fn is_late_rank(seed: u64, Place { rank, size }: Place) -> bool {
    let bits = size.max(2).next_power_of_two().ilog2();
    (u64::from(rank) >> (seed / 2 % u64::from(bits)) ^ seed) & 1 == 1
}

fn hold_up(at: Entry) -> Option<Late> {
    let thread = caller(at)?;
    if !is_owner() && schedule().is_some() {
        crowd();
    }
    let mut turn = Turn::of(thread)?;
    // Shrinking leaves a delay that is only just long enough.
    let margin = if staging()?.patience.is_some() { 2 } else { 1 };
    if let Some(luck) = turn.luck(Kind::LateMessages).filter(|luck| luck.number.is_multiple_of(3)) {
        turn.name_site(Some(Kind::LateMessages));
        std::thread::sleep(turn.afford(Duration::from_millis(1 + luck.below(LATEST_MESSAGE_MILLIS))) * margin);
    }
    turn.luck(Kind::LateRanks).filter(|_| is_late_rank(turn.stage.schedule.seed, place()))?;
    turn.name_site(Some(Kind::LateRanks));
    std::thread::sleep(turn.afford(LATE_RANK) * margin);
    Some(Late(turn.afford(LATE_RANK) * margin))
}

/// The synchronous form of a send, if that is to be made instead.
pub fn unbuffer(at: Entry, kind: Kind, synchronous: Entry) -> Option<*const ()> {
    static FORMS: [OnceLock<Option<usize>>; COUNT] = [const { OnceLock::new() }; COUNT];
    let thread = caller(at)?;
    schedule().filter(|schedule| schedule.has(kind) && schedule.covers(place().rank, site_of(thread)))?;
    if let Some(mut turn) = Turn::of(thread) {
        turn.name_site(Some(kind));
    }
    let find = || loader::next_definition(synchronous.symbol()).map(|found| found.as_ptr().expose_provenance());
    FORMS[synchronous.index()].get_or_init(find).map(std::ptr::with_exposed_provenance)
}

/// Makes a blocking collective call wait for all members. It depends on nothing in which they could differ.
pub fn synchronise(at: Entry, comm: usize) {
    let is_wanted = schedule().is_some_and(|schedule| schedule.synchronises(base_name(at.name())));
    let Some(thread) = caller(at).filter(|_| is_wanted) else { return };
    if let Some(mut turn) = Turn::of(thread) {
        turn.name_site(Some(Kind::Collectives));
    }
    let mpi = &thread.probe().mpi;
    if mpi.handle(comm) != mpi.comm_null {
        ask!(c"PMPI_Barrier", comm);
    }
}
