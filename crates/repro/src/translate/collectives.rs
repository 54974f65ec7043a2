//! Collective calls that move data.

use history::{Operation, Request, SiteIndex};
use record::log::{Amounts, Class};

use super::requests::Handle;
use super::{Context, Translator};
use crate::statement::Statement;

/// For each rank, where the sizes are not known.
const STAND_IN_BYTES: u64 = 8;

/// The count, datatype and operation of a reduction. Libraries choose their algorithms by these.
fn reduction(operation: &Operation, bytes: i32) -> Statement {
    let (datatype, size) = match operation.datatype.as_ref().map(|basic| (basic.class, basic.size)) {
        Some((Class::Real, 4)) => ("MPI_FLOAT", 4),
        Some((Class::Integer | Class::Logical, 4)) => ("MPI_INT", 4),
        Some((Class::Integer, 8)) => ("MPI_INT64_T", 8),
        _ if bytes % 8 == 0 => ("MPI_DOUBLE", 8),
        _ if bytes % 4 == 0 => ("MPI_INT", 4),
        _ => ("MPI_UNSIGNED_CHAR", 1),
    };
    let known = ["MPI_MAX", "MPI_MIN", "MPI_PROD"].into_iter().find(|&name| operation.reduction() == Some(name));
    Statement::new(&format!("@, {datatype}, {}, ", known.unwrap_or("MPI_SUM")), &[bytes / size])
}

/// The sizes of one direction of a call whose sizes vary by rank.
struct Sizes<'a> {
    /// `None`: stand-ins are used.
    amounts: Option<&'a Amounts>,
    plan: i32,
    ranks: usize,
}

impl Sizes<'_> {
    fn all(&self, context: &mut Context) -> Vec<i32> {
        let mut sizes: Vec<i32> = match self.amounts {
            None => vec![context.size(STAND_IN_BYTES, self.ranks)],
            Some(Amounts::Each(each)) => vec![context.size(each.bytes, self.ranks)],
            Some(Amounts::PerPeer(all)) if !all.is_empty() => {
                context.size(all.iter().fold(0, |sum, one| one.bytes.saturating_add(sum)), 1);
                all.iter().map(|one| context.size(one.bytes, 1)).collect()
            }
            Some(_) => vec![0],
        };
        if sizes.iter().all(|&size| size == sizes[0]) {
            sizes.truncate(1);
        }
        sizes
    }

    fn own(&self, context: &mut Context) -> Statement {
        Statement::new("@, MPI_BYTE, ", &self.all(context)[..1])
    }

    fn counts(&self, context: &mut Context) -> Statement {
        let sizes = self.all(context);
        let list = format!("{}, (const int[]){{{}}}), ", sizes.len(), vec!["@"; sizes.len()].join(", "));
        Statement::new("counts(@, ", &[self.plan]).with(&list, &sizes)
    }

    fn layout(&self, context: &mut Context) -> Statement {
        self.counts(context).with("starts(@), MPI_BYTE, ", &[self.plan])
    }
}

impl Translator {
    pub fn collective(&mut self, context: &mut Context, site: SiteIndex, operation: &Operation) -> Option<Statement> {
        let (history, seat) = (context.history, operation.seat?);
        let stem = match history.procedure(site).stem.as_str() {
            "alltoallw" => "alltoallv",
            stem => stem,
        };
        let is_rooted = matches!(stem.trim_end_matches('v'), "bcast" | "reduce" | "gather" | "scatter");
        let is_inter = !history.scopes[seat.scope as usize].groups[1].is_empty();
        if stem.starts_with("neighbor")
            || is_rooted && operation.peer < 0
            || is_inter && !matches!(stem, "barrier" | "allreduce")
        {
            return None;
        }
        let communicator = self.communicator(context, Some(seat))?;
        let is_called_by_all = context.ledger.note_collective(self.rank, site, seat, operation);
        let (ranks, varies) = (history.peers(seat).len(), stem.ends_with('v') || stem == "reduce_scatter");
        let handle = self.handle(context, operation, varies && operation.request != Request::Blocking);
        let call = handle.begin(stem);
        let call = if varies {
            let known = operation.collective.as_ref().filter(|_| is_called_by_all);
            if operation.collective.is_none() {
                context.changes.insert(
                    "Where a collective call's sizes vary by rank, they are 8 bytes: only `check` records them.",
                );
            }
            let plan = if let Handle::Slot(slot) = handle { 2 * slot + 2 } else { 0 };
            let sent = Sizes { amounts: known.map(|known| &known.sends), plan, ranks };
            let received = Sizes { amounts: known.map(|known| &known.receives), plan: plan + 1, ranks };
            let (call, buffer) = (call.with("out, ", &[]), handle.buffer(0).with(", ", &[]));
            match stem {
                "reduce_scatter" => {
                    call.then(&buffer).then(&sent.counts(context)).with("MPI_UNSIGNED_CHAR, MPI_SUM, ", &[])
                }
                "scatterv" => call.then(&sent.layout(context)).then(&buffer).then(&received.own(context)),
                "alltoallv" => call.then(&sent.layout(context)).then(&buffer).then(&received.layout(context)),
                _ => call.then(&sent.own(context)).then(&buffer).then(&received.layout(context)),
            }
        } else {
            let blocks = if matches!(stem, "bcast" | "reduce" | "allreduce" | "scan" | "exscan") { 1 } else { ranks };
            let bytes = context.size(operation.bytes, blocks);
            let buffer = handle.buffer(bytes * blocks as i32).with(", ", &[]);
            match stem {
                "barrier" => call,
                "bcast" => call.then(&buffer).with("@, MPI_BYTE, ", &[bytes]),
                "gather" | "scatter" | "allgather" | "alltoall" => {
                    call.with("out, @, MPI_BYTE, ", &[bytes]).then(&buffer).with("@, MPI_BYTE, ", &[bytes])
                }
                _ => call.with("out, ", &[]).then(&buffer).then(&reduction(operation, bytes)),
            }
        };
        let call = if is_rooted { call.with("@, ", &[operation.peer]) } else { call };
        Some(handle.finish(call.then(&communicator)))
    }
}
