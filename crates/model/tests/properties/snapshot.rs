//! What the probe would have recorded of a simulated job. Its tables are tiny, so that they overflow.

use std::sync::Arc;

use mpiscope_model::{Job, Model, ScopeIndex};
use proptest::prelude::*;
use record::sketch::{Envelope, mix};
use record::*;

use crate::program::{self, Action, Mode, Op, Procedure, WORLD};
use crate::simulator::{Begun, Event, Simulator};

#[derive(Clone, Copy, Debug)]
pub struct Tables {
    pub exact_channels: usize,
    pub collective_history: usize,
    /// Even.
    pub checkpoints: usize,
}

impl Tables {
    pub const AMPLE: Self = Self { exact_channels: 4096, collective_history: 4096, checkpoints: 32 };

    pub fn any() -> impl Strategy<Value = Self> {
        (prop_oneof![0..5usize, Just(4096)], prop_oneof![1..5usize, Just(4096)], 1..4usize).prop_map(
            |(exact_channels, collective_history, half)| Self {
                exact_channels,
                collective_history,
                checkpoints: 2 * half,
            },
        )
    }
}

fn scope_id(comm: usize) -> ScopeId {
    mix(comm as u64)
}

pub fn scope_index(model: &Model, comm: usize) -> ScopeIndex {
    model.job.all_ranks().find_map(|rank| model.scopes.member(rank, scope_id(comm))).expect("a member").scope
}

pub fn snapshot(simulator: &Simulator, tables: Tables) -> Job {
    let processes = (0..simulator.ranks.len()).map(|rank| Arc::new(Probe::read(simulator, rank, tables)));
    let [job] = Job::group(processes).try_into().expect("one job");
    job
}

/// The simulator's indices for the operations in a rank's recording.
pub fn listed(simulator: &Simulator, rank: usize) -> Vec<usize> {
    let begun = &simulator.ranks[rank].begun;
    (0..begun.len()).filter(|&index| !begun[index].seen).collect()
}

/// The line of a site.
pub fn line(process: &Process, site: SiteId) -> usize {
    (process.code.sites[site as usize].key >> 32) as usize
}

fn hash(name: &str) -> u32 {
    name.bytes().fold(0, |hash, byte| mix(hash ^ u64::from(byte))) as u32
}

fn name(call: Option<&program::Call>) -> &'static str {
    use program::Call::*;
    let names = |op: &Op| match op.action {
        Action::Send { mode: Mode::Standard, .. } => ["MPI_Send", "MPI_Isend"],
        Action::Send { mode: Mode::Synchronous, .. } => ["MPI_Ssend", "MPI_Issend"],
        Action::Send { mode: Mode::Buffered, .. } => ["MPI_Bsend", "MPI_Ibsend"],
        Action::Receive { .. } => ["MPI_Recv", "MPI_Irecv"],
        Action::Probe { .. } => ["MPI_Probe", "MPI_Iprobe"],
        Action::Collective { procedure: Procedure::Barrier, .. } => ["MPI_Barrier", "MPI_Ibarrier"],
        Action::Collective { procedure: Procedure::Allreduce, .. } => ["MPI_Allreduce", "MPI_Iallreduce"],
        Action::Collective { procedure: Procedure::Scan, .. } => ["MPI_Scan", "MPI_Iscan"],
        Action::Collective { procedure: Procedure::Bcast(_), .. } => ["MPI_Bcast", "MPI_Ibcast"],
        Action::Collective { procedure: Procedure::Reduce(_), .. } => ["MPI_Reduce", "MPI_Ireduce"],
    };
    match call {
        None => "MPI_Finalize",
        Some(WaitAll(_)) => "MPI_Waitall",
        Some(WaitAny(_)) => "MPI_Waitany",
        Some(Blocking(ops)) if ops.len() > 1 => "MPI_Sendrecv",
        Some(Blocking(ops)) => names(&ops[0])[0],
        Some(Start(op, _)) => names(op)[1],
    }
}

struct Probe<'a> {
    simulator: &'a Simulator<'a>,
    rank: usize,
    tables: Tables,
    recording: Recording,
    sites: Vec<Site>,
    /// Of the latest call.
    site: SiteId,
    /// All that it has begun.
    operations: Vec<Operation>,
    collectives: Vec<CollectiveCall>,
    /// By communicator.
    running: Vec<Checkpoint>,
}

impl<'a> Probe<'a> {
    fn read(simulator: &'a Simulator<'a>, rank: usize, tables: Tables) -> Process {
        let (comms, state) = (&simulator.program.comms, &simulator.ranks[rank]);
        let scopes = comms.iter().enumerate().filter_map(|(index, comm)| {
            let (group, place) = comm.place(rank)?;
            Some(Scope {
                id: scope_id(index),
                kind: if index == WORLD { ScopeKind::World } else { ScopeKind::Communicator },
                rank: place as u32,
                size: comm.0[group].len() as u32,
                remote_size: comm.0[1 - group].len() as u32,
                second_group: group == 1,
                stride: 1,
                ..Scope::default()
            })
        });
        let mut probe = Self {
            simulator,
            rank,
            tables,
            recording: Recording { scopes: scopes.collect(), ..Recording::default() },
            sites: vec![Site { procedure: "MPI_Init".into(), ..Site::default() }],
            site: 0,
            operations: Vec::new(),
            collectives: Vec::new(),
            running: vec![Checkpoint::default(); comms.len()],
        };
        for &event in &state.events {
            match event {
                Event::Entered(call) => probe.enter(call),
                Event::Began(index) => probe.begin(&state.begun[index]),
                Event::Saw(index) => probe.complete(index),
            }
        }

        let wait = match simulator.call(rank) {
            _ if !state.is_inside => Wait::Outside,
            None => Wait::Finalize,
            Some(program::Call::WaitAny(_)) => Wait::Any,
            Some(_) => Wait::All,
        };
        let listed = listed(simulator, rank);
        let awaited = (0..).zip(&listed).filter(|(_, index)| state.awaited.contains(index)).map(|(place, _)| place);
        probe.recording.channels.retain(|channel| channel.count > 0);
        let recording = Recording {
            phase: if wait == Wait::Finalize { Phase::Finalizing } else { Phase::Running },
            threads: vec![Thread { tid: 1, site: probe.site, wait, awaited: awaited.collect(), awaits_unknown: false }],
            operations: listed.iter().map(|&index| probe.operations[index].clone()).collect(),
            collectives: probe.collectives[probe.collectives.len().saturating_sub(tables.collective_history)..].into(),
            ..probe.recording
        };
        let world = Some(Place { rank: rank as u32, size: simulator.ranks.len() as u32 });
        Process {
            identity: Identity { world, ..Identity::default() },
            code: Arc::new(Code { sites: probe.sites, ..Code::default() }),
            recording,
            ..Process::default()
        }
    }

    /// Sites are numbered in the order of their first use, so their ids differ between ranks.
    fn enter(&mut self, call: usize) {
        let call = self.simulator.program.calls[self.rank].get(call);
        let line = call.and_then(program::Call::line);
        let key = (line.unwrap_or(0) as u64) << 32 | u64::from(hash(name(call)));
        self.site = self.sites.iter().position(|site| site.key == key).unwrap_or_else(|| {
            self.sites.push(Site { procedure: name(call).into(), key, frames: Vec::new() });
            self.sites.len() - 1
        }) as SiteId;
        if line.is_none() {
            let plain = Call { site: self.site, scope: NO_SCOPE, peer: NO_PEER, tag: 0, bytes: UNKNOWN_BYTES };
            self.recording.history.push(plain);
        }
    }

    /// `NO_PEER` for the own group of an intercommunicator.
    fn peer(&self, comm: usize, rank: usize) -> i32 {
        let peers = self.simulator.program.comms[comm].peers(self.rank);
        peers.iter().position(|&peer| peer == rank).map_or(NO_PEER, |place| place as i32)
    }

    fn begin(&mut self, begun: &Begun) {
        let Op { comm, action, .. } = begun.op;
        let blank = Operation { site: self.site, scope: scope_id(comm), ..Operation::default() };
        let operation = match action {
            Action::Send { to, tag, mode, bytes } => {
                let kind = match mode {
                    Mode::Standard => OperationKind::Send,
                    Mode::Synchronous => OperationKind::SynchronousSend,
                    Mode::Buffered => OperationKind::BufferedSend,
                };
                let send = Operation { kind, peer: self.peer(comm, to), tag, bytes, ..blank };
                Operation { ordinal: self.count(&send, Flow::Sent), ..send }
            }
            Action::Receive { from, tag } | Action::Probe { from, tag } => {
                let is_probe = matches!(action, Action::Probe { .. });
                let receive = Operation {
                    kind: if is_probe { OperationKind::Probe } else { OperationKind::Receive },
                    peer: from.map_or(ANY_SOURCE, |from| self.peer(comm, from)),
                    tag: tag.unwrap_or(ANY_TAG),
                    bytes: if is_probe { UNKNOWN_BYTES } else { program::LARGE },
                    ..blank
                };
                if from.is_some() && tag.is_some() {
                    self.channel(&receive, Flow::Received);
                }
                receive
            }
            Action::Collective { procedure, bytes } => self.collective(comm, procedure, bytes, blank),
        };
        let Operation { site, scope, peer, tag, bytes, .. } = operation;
        self.recording.history.push(Call { site, scope, peer, tag, bytes });
        self.operations.push(operation);
    }

    fn complete(&mut self, index: usize) {
        let begun = self.simulator.get((self.rank, index));
        if let (Action::Receive { .. }, Some(send)) = (begun.op.action, begun.partner)
            && let Action::Send { tag, .. } = self.simulator.get(send).op.action
        {
            let receive = Operation { peer: self.peer(begun.op.comm, send.0), tag, ..self.operations[index].clone() };
            self.count(&receive, Flow::Received);
        }
    }

    fn scope(&mut self, id: ScopeId) -> &mut Scope {
        self.recording.scopes.iter_mut().find(|scope| scope.id == id).expect("a member")
    }

    /// The exact channel if there is room for one, else the site's sketched channel.
    fn channel(&mut self, &Operation { scope, peer, tag, site, .. }: &Operation, flow: Flow) -> &mut Channel {
        let channels = &mut self.recording.channels;
        let sketched = flow != Flow::Collectives && channels.len() >= self.tables.exact_channels;
        let is_alike = |channel: &Channel| (channel.scope, channel.flow, channel.peer) == (scope, flow, peer);
        let exact = channels.iter().position(|channel| is_alike(channel) && !channel.sketched && channel.tag == tag);
        let shared =
            || channels.iter().position(|channel| is_alike(channel) && channel.sketched && channel.site == site);
        let index = exact.or_else(shared).unwrap_or(channels.len());
        if index == channels.len() {
            channels.push(Channel { scope, flow, peer, tag, highest_tag: tag, sketched, count: 0, site, bytes: 0 });
        }
        &mut channels[index]
    }

    fn count(&mut self, operation: &Operation, flow: Flow) -> u64 {
        let (channel, tag, peer) = (self.channel(operation, flow), operation.tag, operation.peer as u32);
        (channel.count, channel.site, channel.bytes) = (channel.count + 1, operation.site, operation.bytes);
        if !channel.sketched {
            return channel.count;
        }
        (channel.tag, channel.highest_tag) = (channel.tag.min(tag), channel.highest_tag.max(tag));
        let &mut Scope { id, rank, second_group, remote_size, .. } = self.scope(operation.scope);
        match flow {
            Flow::Sent => self.recording.sketch.add(Envelope::new(id, second_group, rank, peer, tag), 1),
            _ => self.recording.sketch.add(Envelope::new(id, remote_size > 0 && !second_group, peer, rank, tag), -1),
        }
        0
    }

    fn collective(&mut self, comm: usize, procedure: Procedure, bytes: u64, blank: Operation) -> Operation {
        let is_inter = self.simulator.program.comms[comm].is_inter();
        let peer = match procedure {
            Procedure::Bcast(root) | Procedure::Reduce(root) => self.peer(comm, root),
            _ => NO_PEER,
        };
        let needs = match procedure {
            Procedure::Barrier => Needs::Everyone,
            _ if bytes == 0 => Needs::Nobody,
            Procedure::Allreduce => Needs::Everyone,
            Procedure::Scan => Needs::LowerRanks,
            Procedure::Bcast(root) if root != self.rank && peer != NO_PEER => Needs::Root,
            Procedure::Reduce(root) if root == self.rank => Needs::Everyone,
            _ => Needs::Nobody,
        };
        let bytes = if is_inter || procedure == Procedure::Barrier { UNKNOWN_BYTES } else { bytes };
        let (root, site) = (if is_inter { NO_PEER } else { peer }, self.site);
        self.count(&Operation { tag: site as i32, bytes, ..blank.clone() }, Flow::Collectives);

        let roll = |hash: u32, value: u64| mix(u64::from(hash) ^ mix(value)) as u32;
        let (Site { procedure, key, .. }, before) = (&self.sites[site as usize], self.running[comm]);
        let call = hash(procedure).wrapping_add(root as u32).into();
        let running = Checkpoint { calls: roll(before.calls, call), sites: roll(before.sites, *key) };
        self.running[comm] = running;
        let room = self.tables.checkpoints;
        let scope = self.scope(blank.scope);
        scope.collectives += 1;
        if scope.collectives.is_multiple_of(scope.stride) {
            scope.checkpoints.push(running);
        }
        if scope.checkpoints.len() == room {
            scope.checkpoints = scope.checkpoints.iter().copied().skip(1).step_by(2).collect();
            scope.stride *= 2;
        }
        let ordinal = scope.collectives;
        self.collectives.push(CollectiveCall { scope: blank.scope, ordinal, site, root, bytes });
        Operation { kind: OperationKind::Collective, peer, bytes, ordinal, needs, ..blank }
    }
}
