//! Completes the recording of a job that did not finish.
//!
//! A recording that ends in a hang is no whole program: even on a sound MPI, the ranks that were ahead would wait for
//! calls that the others never reached. So each rank that had not finalized makes those calls, *after* its own last
//! one. A true deadlock therefore stays one.

use std::collections::VecDeque;

use history::{Kind, Operation, Rank, Request, Role, ScopeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::translate::{Context, Translator};

/// Leaves each rank's further statements with its translator.
pub fn complete(context: &mut Context, translators: &mut [Translator]) {
    let history = context.history;
    let unattended: Vec<_> = std::mem::take(&mut context.ledger.unattended).into_iter().collect();
    let mut order = Order::new(translators.len() + unattended.len());
    let awaited_by = |(rank, translator): (Rank, &Translator)| {
        let operations = translator.standstill.iter().flat_map(|standstill| &standstill.operations);
        operations.filter_map(|one| Some((rank, one.seat?.scope, one.role))).collect::<Vec<_>>()
    };
    let awaited: FxHashSet<(Rank, ScopeIndex, Role)> = (0..).zip(&*translators).flat_map(awaited_by).collect();

    for debt in context.ledger.debts(history).into_iter().filter(|debt| !history.has_finalized(debt.debtor)) {
        let Some((translator, seat)) = translators.get_mut(debt.debtor as usize).zip(debt.operation.seat) else {
            continue;
        };
        let statement = translator.transfer(context, "", &debt.operation);
        translator.statements.extend(statement);
        let roles = if debt.operation.role == Role::Send { [Role::Receive, Role::Probe] } else { [Role::Send; 2] };
        if roles.into_iter().any(|role| awaited.contains(&(debt.creditor, seat.scope, role))) {
            order.require(debt.debtor as usize, debt.creditor as usize);
        }
    }

    // A rank gets here once its last call returns, which may take one of these calls. That one must come first.
    let mut absent = FxHashMap::<usize, Vec<Rank>>::default();
    for (index, &((scope, ordinal), _)) in unattended.iter().enumerate() {
        let node = translators.len() + index;
        if index > 0 && unattended[index - 1].0.0 == scope {
            order.require(node - 1, node);
        }
        for &rank in history.scopes[scope as usize].groups.iter().flatten().flatten() {
            let made = context.ledger.collectives_of(scope, rank);
            if made < ordinal && !history.has_finalized(rank) {
                order.require(rank as usize, node);
                absent.entry(node).or_default().push(rank);
            } else if made == ordinal && awaited.contains(&(rank, scope, Role::Collective)) {
                order.require(node, rank as usize);
            }
        }
    }
    for node in order.sorted() {
        for rank in absent.remove(&node).unwrap_or_default() {
            let ((scope, _), (site, operation)) = &unattended[node - translators.len()];
            let request = if operation.request == Request::Blocking { Request::Blocking } else { Request::Untracked };
            let operation = Operation { seat: history.seat_in(rank, *scope), request, ..operation.clone() };
            let translator = &mut translators[rank as usize];
            let statement = match history.procedure(*site).kind {
                Kind::Constructor => translator.create(context, *site, &operation, None),
                _ => translator.collective(context, *site, &operation),
            };
            translator.statements.extend(statement);
        }
    }
    for (_, translator) in (0..).zip(translators).filter(|(rank, _)| !history.has_finalized(*rank)) {
        translator.wait_for_everything();
    }
}

/// A topological sort that tolerates cycles, whose nodes come last.
struct Order {
    successors: Vec<Vec<usize>>,
    blockers: Vec<usize>,
}

impl Order {
    fn new(nodes: usize) -> Self {
        Self { successors: vec![Vec::new(); nodes], blockers: vec![0; nodes] }
    }

    fn require(&mut self, earlier: usize, later: usize) {
        self.successors[earlier].push(later);
        self.blockers[later] += 1;
    }

    fn sorted(mut self) -> Vec<usize> {
        let nodes = 0..self.blockers.len();
        let mut ready: VecDeque<usize> = nodes.clone().filter(|&node| self.blockers[node] == 0).collect();
        let mut sorted = Vec::new();
        while let Some(node) = ready.pop_front() {
            sorted.push(node);
            for &later in &self.successors[node] {
                self.blockers[later] -= 1;
                ready.extend((self.blockers[later] == 0).then_some(later));
            }
        }
        sorted.extend(nodes.filter(|&node| self.blockers[node] > 0));
        sorted
    }
}
