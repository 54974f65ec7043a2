//! A stray write of the program's can put any number anywhere in a recording.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use mpiscope_model::{Job, Model, Reading, Stance, WaitGraph};
use proptest::prelude::*;
use record::sketch::Sketch;
use record::*;

use crate::program::{Style, faulty};
use crate::simulator::{Library, Simulator};
use crate::snapshot::{Tables, snapshot};
use crate::{Dice, config, stances};

const MOST_BYTES: usize = 256 << 20;

thread_local!(static REQUESTED: Cell<usize> = const { Cell::new(0) });

/// Sums up what each thread asks for.
struct Meter;

#[global_allocator]
static METER: Meter = Meter;

// SAFETY: all requests go unchanged to the system's allocator.
unsafe impl GlobalAlloc for Meter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTED.set(REQUESTED.get().wrapping_add(layout.size()));
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn read_in_bounded_memory(processes: Vec<Process>) {
    REQUESTED.set(0);
    for job in Job::group(processes.into_iter().map(Arc::new)) {
        let (model, recorded) = (Model::new(&job), stances(&job));
        for (stances, reading) in [
            (&recorded, Reading::Necessary),
            (&recorded, Reading::Possible),
            (&vec![Stance::Polling; recorded.len()], Reading::Necessary),
        ] {
            let graph = WaitGraph::new(&model, stances, reading);
            let knotted = graph.knots().concat();
            graph.direct_waiters(&graph.reached_from(&knotted));
        }
        let members =
            job.known().flat_map(|(rank, process)| process.recording.scopes.iter().map(move |scope| (rank, scope.id)));
        let mut scopes: Vec<_> = members.filter_map(|(rank, id)| Some(model.scopes.member(rank, id)?.scope)).collect();
        scopes.sort_unstable();
        scopes.dedup();
        scopes.into_iter().for_each(|scope| drop(model.divergence(scope)));
        assert!(REQUESTED.get() < MOST_BYTES, "asked for {} bytes", REQUESTED.get());
    }
}

/// Changes about one field in `odds`.
struct Vandal {
    dice: Dice,
    odds: usize,
}

macro_rules! spoil {
    ($vandal:expr, $($field:expr),*) => {$(
        if $vandal.dice.one_in($vandal.odds) {
            $field = $vandal.number() as _;
        }
    )*};
}

impl Vandal {
    fn number(&mut self) -> u64 {
        let edge: u64 = self.dice.pick(&[0, 0, 0, 3, 1 << 31, 1 << 32, 1 << 62, 1 << 63]);
        edge.wrapping_add(self.dice.below(5) as u64).wrapping_sub(2)
    }

    fn choose<T: Clone>(&mut self, field: &mut T, values: &[T]) {
        if self.dice.one_in(self.odds) {
            *field = self.dice.pick(values);
        }
    }

    /// Repeats or drops an entry, then visits all.
    fn table<T: Clone>(&mut self, table: &mut Vec<T>, mut visit: impl FnMut(&mut Self, &mut T)) {
        if !table.is_empty() && self.dice.one_in(self.odds / 2) {
            let index = self.dice.below(table.len());
            if self.dice.one_in(3) { drop(table.remove(index)) } else { table.extend(vec![table[index].clone(); 3]) }
        }
        table.iter_mut().for_each(|entry| visit(self, entry));
    }

    fn process(&mut self, process: &mut Process) {
        if let Some(place) = process.identity.world.as_mut().filter(|_| self.dice.one_in(4)) {
            spoil!(self, place.rank, place.size);
        }
        let recording = &mut process.recording;
        self.table(&mut recording.threads, |vandal, thread| {
            spoil!(vandal, thread.site);
            vandal.choose(&mut thread.wait, Wait::ALL);
            vandal.table(&mut thread.awaited, |vandal, index| {
                spoil!(vandal, *index);
            });
        });
        self.table(&mut recording.operations, |vandal, operation| {
            spoil!(vandal, operation.site, operation.scope, operation.peer, operation.tag, operation.bytes);
            spoil!(vandal, operation.ordinal, operation.round);
            vandal.choose(&mut operation.kind, OperationKind::ALL);
            vandal.choose(&mut operation.needs, Needs::ALL);
            vandal.choose(&mut operation.idle, &[true]);
            vandal.choose(&mut operation.cancelled, &[true]);
            vandal.choose(&mut operation.polled_at, &[Some(0), Some(u32::MAX)]);
        });
        self.table(&mut recording.scopes, Self::scope);
        self.table(&mut recording.channels, |vandal, channel| {
            spoil!(vandal, channel.scope, channel.peer, channel.tag, channel.highest_tag, channel.count, channel.site);
            vandal.choose(&mut channel.flow, Flow::ALL);
            vandal.choose(&mut channel.sketched, &[false, true]);
        });
        let mut collectives = recording.collectives.to_vec();
        self.table(&mut collectives, |vandal, call| {
            spoil!(vandal, call.scope, call.ordinal, call.site, call.root, call.bytes);
        });
        recording.collectives = collectives.into();
        let noise = Sketch::from_cells((0..8).map(|_| [(); 6].map(|()| self.number())));
        self.choose(&mut recording.sketch, &[noise]);
    }

    fn scope(&mut self, scope: &mut Scope) {
        if self.dice.one_in(4) {
            spoil!(self, scope.id, scope.rank, scope.size, scope.remote_size);
            self.choose(&mut scope.kind, ScopeKind::ALL);
            self.choose(&mut scope.second_group, &[false, true]);
            let (kind, id, port) = (self.dice.pick(BridgeKind::ALL), self.number(), self.number());
            let bridge = Bridge { kind, id, port, local_size: 1, remote_size: 1, entered: id, returned: port };
            self.choose(&mut scope.bridge, &[Some(bridge)]);
        }
        spoil!(self, scope.collectives, scope.stride);
        scope.sources.push(self.number() as u32);
        self.table(&mut scope.checkpoints, |vandal, point| {
            spoil!(vandal, point.calls, point.sites);
        });
    }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn damaged_snapshots_are_read(
        program in faulty(Style { wildcards: true, roles: true }),
        (tables, steps, odds, seed) in (Tables::any(), 0..120usize, 2..12usize, any::<u64>()),
    ) {
        let (mut simulator, mut dice) = (Simulator::new(&program, Library::LENIENT), Dice(seed));
        (0..steps).for_each(|_| _ = simulator.step(&mut dice));
        let mut processes: Vec<Process> = snapshot(&simulator, tables).processes().cloned().collect();
        let mut vandal = Vandal { dice, odds };
        processes.iter_mut().for_each(|process| vandal.process(process));
        read_in_bounded_memory(processes);
    }
}

fn member(rank: u32, size: u32, recording: Recording) -> Process {
    let identity = Identity { world: Some(Place { rank, size }), ..Identity::default() };
    Process { identity, recording, ..Process::default() }
}

#[test]
fn claims_of_huge_worlds_get_bounded_memory() {
    let claims = (0..40).map(|index| Arc::new(member(0, (1 << (20 + index % 5)) - index, Recording::default())));
    REQUESTED.set(0);
    let jobs = Job::group(claims);
    assert_eq!(jobs.iter().flat_map(Job::processes).count(), 40);
    assert!(REQUESTED.get() < MOST_BYTES);
}

#[test]
fn claims_of_huge_scopes_get_bounded_memory() {
    let scopes = (1..100).map(|id| Scope { id, size: 1 << 20, ..Scope::default() }).collect();
    read_in_bounded_memory(vec![member(0, 1, Recording { scopes, ..Recording::default() })]);
}

/// Every rank is the root of its own call, or wants a lock that all the others hold.
#[test]
fn ranks_that_all_wait_for_something_else_get_linear_memory() {
    const SIZE: u32 = 6000;
    for kind in [OperationKind::Collective, OperationKind::ExclusiveLock] {
        let processes = (0..SIZE).map(|rank| {
            let (scope, peer) = (1, rank as i32);
            let awaited = Operation { kind, scope, peer, ordinal: 1, needs: Needs::Everyone, ..Operation::default() };
            let held = Operation { kind: OperationKind::SharedLock, scope, peer: ANY_SOURCE, ..Operation::default() };
            let recording = Recording {
                threads: vec![Thread { wait: Wait::All, awaited: vec![0], ..Thread::default() }],
                operations: vec![awaited, held],
                scopes: vec![Scope { id: scope, rank, size: SIZE, collectives: 1, ..Scope::default() }],
                collectives: [CollectiveCall { scope, ordinal: 1, root: peer, ..CollectiveCall::default() }].into(),
                ..Recording::default()
            };
            member(rank, SIZE, recording)
        });
        let job = Job::group(processes.map(Arc::new)).remove(0);
        REQUESTED.set(0);
        let model = Model::new(&job);
        assert!(REQUESTED.get() < 4096 * SIZE as usize, "asked for {} bytes", REQUESTED.get());
        let reading = if kind == OperationKind::Collective { Reading::Necessary } else { Reading::Possible };
        assert_eq!(crate::stuck(&model, reading).len(), SIZE as usize);
    }
}
