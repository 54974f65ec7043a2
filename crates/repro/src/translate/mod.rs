//! Turns one rank's calls into statements.

mod collectives;
mod communicators;
mod messages;
mod requests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use history::{Action, Call, History, Kind, Rank, SiteIndex, Standstill};
use rustc_hash::FxHashMap;

use crate::ledger::Ledger;
use crate::statement::Statement;
use communicators::Communicators;
use requests::Requests;

/// How many calls are read ahead, to find the wait for a request that the record does not follow.
const LOOKAHEAD: usize = 4096;
const LAST_CALL: &str = " /* in progress when the recording ended */";

/// The room that the program needs.
#[derive(Default)]
pub struct Demands {
    pub largest: u64,
    pub requests: usize,
    pub communicators: usize,
    pub buffered: u64,
}

/// What all ranks' translations share.
pub struct Context<'a> {
    pub history: &'a History,
    pub ledger: Ledger,
    pub demands: Demands,
    /// How many calls of each procedure are left out.
    pub left_out: BTreeMap<&'a str, u64>,
    /// In what the program differs from the job, a sentence each.
    pub changes: BTreeSet<&'static str>,
    /// By site.
    lines: Vec<u32>,
    /// By scope: its lowest rank, if it can be rebuilt.
    leaders: Vec<Option<Rank>>,
}

impl<'a> Context<'a> {
    pub fn new(history: &'a History, ledger: Ledger) -> Self {
        let mut known = FxHashMap::default();
        let line = |site| *known.entry(history.location(site).map(ToString::to_string)).or_insert(site);
        Self {
            history,
            ledger,
            demands: Demands::default(),
            left_out: BTreeMap::new(),
            changes: BTreeSet::new(),
            lines: (0..history.site_count() as SiteIndex).map(line).collect(),
            leaders: history.scopes.iter().map(|scope| communicators::leader(history, scope)).collect(),
        }
    }

    fn leave_out(&mut self, site: SiteIndex) {
        *self.left_out.entry(&self.history.procedure(site).name).or_default() += 1;
    }

    /// A count of bytes, for which the buffers must have room `times` over.
    fn size(&mut self, bytes: u64, times: usize) -> i32 {
        let most = i32::MAX as u64 / times.max(1) as u64;
        if bytes > most && bytes != record::UNKNOWN_BYTES {
            self.changes.insert("Sizes are cut to 2 GiB.");
        }
        let bytes = if bytes == record::UNKNOWN_BYTES { 0 } else { bytes.min(most) };
        self.demands.largest = self.demands.largest.max(bytes * times as u64);
        bytes as i32
    }
}

pub struct Translator {
    rank: Rank,
    communicators: Communicators,
    requests: Requests,
    pub standstill: Option<Standstill>,
    buffered: u64,
    /// What the latest calls have become.
    pub statements: Vec<Statement>,
}

impl Translator {
    pub fn new(history: &History, rank: Rank) -> Self {
        // In a job that was only interrupted, a rank may poll for what it does not need.
        let is_stuck = history.report.verdict.kind > finding::VerdictKind::Environment;
        Self {
            rank,
            communicators: Communicators::default(),
            requests: Requests::default(),
            standstill: history.standstill(rank).filter(|standstill| is_stuck || !standstill.is_polling),
            buffered: 0,
            statements: Vec::new(),
        }
    }

    pub fn translate(&mut self, context: &mut Context, mut take: impl FnMut(Statement)) {
        let history = context.history;
        let (mut calls, mut ahead) = (history.calls(self.rank).fuse(), VecDeque::new());
        let mut has_shown_standstill = false;
        loop {
            for call in calls.by_ref().take(LOOKAHEAD - ahead.len()) {
                self.requests.foresee(history, &call, 1);
                ahead.push_back(call);
            }
            let Some(call) = ahead.pop_front() else { break };
            self.requests.foresee(history, &call, -1);
            let (site, is_end) = (call.site, matches!(call.action, Action::End(_)));
            let standstill = self.standstill.as_ref().filter(|standstill| ahead.is_empty() && standstill.site == site);
            let is_in_progress = standstill.is_some_and(|standstill| !standstill.is_polling);
            if is_in_progress && is_end && history.origin() == history::Origin::RecentCalls {
                break;
            }
            self.call(context, call, &ahead);
            if is_in_progress && !is_end {
                self.mark_last_call();
                has_shown_standstill = true;
            }
            self.statements.drain(..).for_each(|one| take(Statement { line: context.lines[site as usize], ..one }));
        }
        if let Some(standstill) = self.standstill.take() {
            if !has_shown_standstill {
                self.stand_still(context, &standstill);
                self.mark_last_call();
            }
            self.take_probed(context, &standstill);
            self.standstill = Some(standstill);
        }
        self.statements.drain(..).for_each(take);
    }

    fn mark_last_call(&mut self) {
        self.statements.iter_mut().for_each(|statement| statement.text += LAST_CALL);
    }

    fn call(&mut self, context: &mut Context, Call { site, action }: Call, ahead: &VecDeque<Call>) {
        let procedure = context.history.procedure(site);
        let done = match action {
            Action::Begin(operation) if operation.is_message() => self.message(context, procedure, &operation),
            Action::Begin(operation) if procedure.kind == Kind::Collective => {
                self.collective(context, site, &operation)
            }
            Action::Begin(_) => None,
            Action::Exchange(send, receive) => self.exchange(context, &send, &receive),
            Action::End(numbers) => return self.end(context, procedure, &numbers, ahead),
            Action::Create(on_parent, made) => self.create(context, site, &on_parent, made),
            Action::Free(seat) => self.free(seat),
        };
        match done {
            Some(statement) => self.statements.push(statement),
            None => context.leave_out(site),
        }
    }
}
