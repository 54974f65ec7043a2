//! A rank's calls from the call log of `check`, whose steps are put together into calls again.

use std::rc::Rc;

use model::Job;
use rayon::prelude::*;
use record::log::{
    self, Amounts, BLOCKING, Basic, Chunk, Collective, Envelope, Next, Outcome, Reader, Signature, Step,
};
use record::{NO_PEER, Process, ScopeId, ScopeKind, SiteId, UNKNOWN_BYTES};
use rustc_hash::FxHashMap;

use crate::{Action, Call, Fate, History, Kind, Operation, Procedure, Rank, Request, Role, Seat, Told};

#[derive(Default)]
pub struct Log {
    chunks: Vec<Chunk>,
    pub is_cut: bool,
}

impl Log {
    fn reader(&self) -> Reader<Step> {
        let mut reader = Reader::default();
        self.chunks.iter().for_each(|chunk| reader.add(chunk));
        reader
    }

    /// The scopes that it opens. Reading them also shows whether it is whole.
    fn scopes(&mut self, process: &Process) -> Vec<record::Scope> {
        let recorded: FxHashMap<_, _> = process.recording.scopes.iter().map(|scope| (scope.id, scope)).collect();
        let (mut reader, mut scopes) = (self.reader(), Vec::new());
        loop {
            let step = match reader.read() {
                Next::Step(step) => step,
                Next::Pattern(_) => continue,
                Next::End => break,
            };
            let log::Action::Open(opened) = &step.action else { continue };
            let procedure = Procedure::named(model::procedure(process, step.site));
            let kind = match procedure.stem.split('_').next() {
                Some("win") => ScopeKind::Window,
                Some("file") => ScopeKind::File,
                _ => ScopeKind::Communicator,
            };
            // The log also opens scopes of its own, such as one for each persistent collective.
            let rebuilt = (procedure.kind == Kind::Constructor).then(|| record::Scope {
                id: opened.scope,
                kind,
                created_at: step.site,
                rank: opened.rank,
                size: opened.size,
                remote_size: opened.remote_size,
                second_group: opened.second_group,
                ..record::Scope::default()
            });
            scopes.extend(recorded.get(&opened.scope).map(|&scope| scope.clone()).or(rebuilt));
        }
        self.is_cut = reader.is_cut() || self.chunks.is_empty();
        scopes
    }
}

/// Each rank's scopes, and its log.
pub fn open(job: &Job, chunks: Vec<Chunk>) -> (Vec<Vec<record::Scope>>, Vec<Log>) {
    let ranks: FxHashMap<_, _> = job.known().map(|(rank, process)| (process.identity.key(), rank)).collect();
    let mut logs: Vec<Log> = job.ranks.iter().map(|_| Log::default()).collect();
    for chunk in chunks {
        if let Some(&rank) = ranks.get(&chunk.process) {
            logs[rank as usize].chunks.push(chunk);
        }
    }
    let scopes = logs.par_iter_mut().zip(&job.ranks).map(|(log, process)| Some(log.scopes(process.as_ref()?)));
    (scopes.map(Option::unwrap_or_default).collect(), logs)
}

pub(crate) struct Calls<'a> {
    history: &'a History,
    rank: Rank,
    reader: Reader<Step>,
    ahead: Option<Rc<Step>>,
    /// By pattern, where that is one basic type.
    datatypes: FxHashMap<u32, Rc<Basic>>,
}

impl<'a> Calls<'a> {
    pub fn new(history: &'a History, log: &Log, rank: Rank) -> Self {
        Self { history, rank, reader: log.reader(), ahead: None, datatypes: FxHashMap::default() }
    }

    fn step(&mut self) -> Option<Rc<Step>> {
        while self.ahead.is_none() {
            match self.reader.read() {
                Next::Step(step) => return Some(step),
                Next::Pattern(pattern) => {
                    if let [(basic, _)] = &pattern.runs[..] {
                        self.datatypes.insert(pattern.id, basic.clone().into());
                    }
                }
                Next::End => return None,
            }
        }
        self.ahead.take()
    }

    /// Takes the next step if it belongs to the call at this site, as `pick` decides.
    fn take<T>(&mut self, site: SiteId, pick: impl FnOnce(&Self, &log::Action) -> Option<T>) -> Option<T> {
        let step = self.step()?;
        let picked = if step.site == site { pick(self, &step.action) } else { None };
        self.ahead = picked.is_none().then_some(step);
        picked
    }

    fn seat(&self, scope: ScopeId) -> Option<Seat> {
        self.history.seat(self.rank, scope)
    }

    fn carrying(&self, data: Signature, request: log::Request, operation: Operation) -> Operation {
        let request = if request == BLOCKING { Request::Blocking } else { Request::Numbered(request) };
        Operation { bytes: data.bytes, datatype: self.datatypes.get(&data.pattern).cloned(), request, ..operation }
    }

    fn operation(&self, action: &log::Action) -> Option<Operation> {
        let message =
            |role, &Envelope { scope, peer, tag }| Operation { peer, tag, ..Operation::new(role, self.seat(scope)) };
        Some(match action {
            log::Action::Send { envelope, mode, data, request } => {
                self.carrying(*data, *request, Operation { mode: Some(*mode), ..message(Role::Send, envelope) })
            }
            log::Action::Receive { envelope, data, request } => {
                self.carrying(*data, *request, message(Role::Receive, envelope))
            }
            log::Action::Probe { envelope, found, .. } => {
                let probe = message(Role::Probe, envelope);
                Operation { matched: probe.is_wild().then_some((found.source, found.tag)), ..probe }
            }
            log::Action::Collective { scope, call, request } => {
                let (peer, collective) = (call.root.max(NO_PEER), Some(Rc::new((**call).clone())));
                let operation = Operation { peer, collective, ..Operation::new(Role::Collective, self.seat(*scope)) };
                self.carrying(amount(call), *request, operation)
            }
            log::Action::Access(access) => {
                Operation { peer: access.target as i32, ..Operation::new(Role::Other, self.seat(access.scope)) }
            }
            _ => return None,
        })
    }

    /// A blocking call has requests if it has a wildcard or two operations. Their completions follow it.
    fn finish(&mut self, site: SiteId, operation: &mut Operation) {
        let Request::Numbered(number) = std::mem::replace(&mut operation.request, Request::Blocking) else { return };
        let outcome = self.take(site, |_, action| match *action {
            log::Action::Complete { request, outcome, .. } if request == number => Some(outcome),
            _ => None,
        });
        if let Some(Outcome::Took(found)) = outcome {
            operation.matched = Some((found.source, found.tag));
        }
    }

    fn begin(&mut self, site: SiteId, procedure: &Procedure, mut first: Operation) -> Action {
        if procedure.kind == Kind::Other {
            first.role = Role::Other;
        }
        if procedure.has_request || procedure.kind == Kind::Other {
            return Action::Begin(first);
        }
        let has_second =
            procedure.kind == Kind::Exchange && first.role == Role::Send && first.request != Request::Blocking;
        let second = if has_second { self.take(site, Self::operation) } else { None };
        self.finish(site, &mut first);
        let Some(mut second) = second else { return Action::Begin(first) };
        self.finish(site, &mut second);
        Action::Exchange(first, second)
    }

    fn create(&mut self, step: &Step, procedure: &Procedure) -> Action {
        let opened = |_: &Self, action: &log::Action| match action {
            log::Action::Open(membership) => Some(membership.scope),
            _ => None,
        };
        let made = opened(self, &step.action).or_else(|| self.take(step.site, opened));
        if procedure.is_for_a_group() || procedure.stem == "intercomm_create" {
            // The log has the members meet on what they have made.
            self.take(step.site, |_, action| {
                matches!(action, log::Action::Collective { scope, .. } if Some(*scope) == made).then_some(())
            });
        }
        let on_parent = self.operation(&step.action).unwrap_or(Operation::new(Role::Collective, None));
        Action::Create(on_parent, made.and_then(|scope| self.seat(scope)))
    }

    fn end(&mut self, step: &Step, procedure: &Procedure, fates: &mut Vec<(u32, Fate)>) -> Action {
        let completion = |_: &Self, action: &log::Action| match *action {
            log::Action::Complete { request, outcome, .. } => Some((request, outcome)),
            _ => None,
        };
        let (mut ended, mut next) = (Vec::new(), completion(self, &step.action));
        while let Some((number, outcome)) = next {
            ended.push(number);
            fates.extend(match outcome {
                Outcome::Took(found) => Some((number, Fate::Matched(found.source, found.tag))),
                Outcome::Cancelled => Some((number, Fate::Cancelled)),
                _ => None,
            });
            next = if procedure.ends_several() { self.take(step.site, completion) } else { None };
        }
        Action::End(ended)
    }
}

/// As a trace has it.
fn amount(call: &Collective) -> Signature {
    let unknown = Signature { pattern: 0, bytes: UNKNOWN_BYTES };
    match (&call.receives, &call.sends) {
        (Amounts::Each(each), _) | (Amounts::None, Amounts::Each(each)) => *each,
        (Amounts::PerPeer(all), _) => {
            Signature { bytes: all.iter().fold(0, |sum, one| one.bytes.saturating_add(sum)), ..unknown }
        }
        _ => unknown,
    }
}

impl Iterator for Calls<'_> {
    type Item = Told;

    fn next(&mut self) -> Option<Told> {
        loop {
            let (step, history, mut fates) = (self.step()?, self.history, Vec::new());
            let site = history.site(self.rank, step.site);
            let procedure = history.procedure(site);
            let action = match (&step.action, procedure.kind) {
                (_, Kind::Immaterial) => continue,
                (log::Action::Open(_) | log::Action::Collective { .. }, Kind::Constructor) => {
                    self.create(&step, procedure)
                }
                (log::Action::Close { scope }, Kind::FreeCommunicator) => Action::Free(self.seat(*scope)),
                (_, Kind::FreeCommunicator) => continue,
                (log::Action::Complete { .. }, _) => self.end(&step, procedure, &mut fates),
                (action, _) => match self.operation(action) {
                    Some(first) => self.begin(step.site, procedure, first),
                    None => continue,
                },
            };
            return Some((Call { site, action }, fates));
        }
    }
}
