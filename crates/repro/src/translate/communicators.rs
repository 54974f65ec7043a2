//! Communicators, which are rebuilt with the same members in the same order.

use history::{History, Operation, Rank, Scope, ScopeIndex, Seat, SiteIndex};
use record::ScopeKind;
use rustc_hash::FxHashMap;

use super::requests::Slots;
use super::{Context, Translator};
use crate::statement::{NOBODY, Statement};

#[derive(Default)]
pub struct Communicators {
    slots: Slots,
    made: FxHashMap<ScopeIndex, i32>,
}

/// Its lowest rank, if it is a communicator whose members are all known and in the first world.
pub fn leader(history: &History, scope: &Scope) -> Option<Rank> {
    let (world, members) = (history.job.worlds.first()?, scope.groups.iter().flatten());
    let is_whole = members.clone().all(|member| member.is_some_and(|rank| world.contains(&rank)));
    *members.min().filter(|_| is_whole && !matches!(scope.kind, ScopeKind::Window | ScopeKind::File))?
}

impl Translator {
    /// `None` for one that is not rebuilt.
    pub(super) fn communicator(&self, context: &Context, seat: Option<Seat>) -> Option<Statement> {
        let scope = seat?.scope;
        Some(match context.history.scopes[scope as usize].kind {
            ScopeKind::World => Statement::new("MPI_COMM_WORLD", &[]),
            ScopeKind::OwnProcess => Statement::new("MPI_COMM_SELF", &[]),
            _ => Statement::new("comm[@]", &[*self.communicators.made.get(&scope)?]),
        })
    }

    pub fn create(
        &mut self,
        context: &mut Context,
        site: SiteIndex,
        on_parent: &Operation,
        made: Option<Seat>,
    ) -> Option<Statement> {
        let (history, procedure) = (context.history, context.history.procedure(site));
        let stem = procedure.stem.as_str();
        if ["win_", "file_", "comm_spawn", "comm_accept", "comm_connect"].iter().any(|start| stem.starts_with(start)) {
            return None;
        }
        let made = made.filter(|seat| context.leaders[seat.scope as usize].is_some());
        let groups = made.map(|seat| &history.scopes[seat.scope as usize].groups);
        let members = |group: u8| groups.iter().flat_map(move |all| &all[usize::from(group)]).flatten();
        let parent = self.communicator(context, on_parent.seat).filter(|_| !procedure.is_for_a_group());
        if parent.is_none() && groups.is_none_or(|groups| !groups[1].is_empty())
            || stem == "intercomm_create" && made.is_none()
        {
            return None;
        }
        let slot = self.communicators.slots.take();
        context.demands.communicators = context.demands.communicators.max(self.communicators.slots.used);
        let result = Statement::new(", &comm[@]", &[slot]);
        match made {
            Some(seat) => _ = self.communicators.made.insert(seat.scope, slot),
            None if procedure.has_request => {}
            None => self.communicators.slots.give_back(slot),
        }
        let Some((parent, seat)) = parent.zip(on_parent.seat) else {
            let members: Vec<i32> = members(0).map(|&rank| rank as i32).collect();
            let list = format!("{}, (const int[]){{{}}});", members.len(), vec!["@"; members.len()].join(", "));
            return Some(Statement::new("comm[@] = communicator_of(", &[slot]).with(&list, &members));
        };
        let call = |name: &str| Statement::new(name, &[]).then(&parent);
        if let Some(made) = made.filter(|_| stem == "intercomm_create") {
            let remote = *members(1 - made.group).next()? as i32;
            return Some(
                call("MPI_Intercomm_create(")
                    .with(", 0, MPI_COMM_WORLD, @, 32766", &[remote])
                    .then(&result)
                    .with(");", &[]),
            );
        }
        context.ledger.note_collective(self.rank, site, seat, on_parent);
        let call = match stem {
            _ if stem.starts_with("comm_idup") => {
                let call = call("MPI_Comm_idup(").then(&result);
                return Some(self.handle(context, on_parent, false).finish(call));
            }
            _ if stem.starts_with("comm_dup") => call("MPI_Comm_dup("),
            "intercomm_merge" => {
                let is_high = made.map_or(seat.group == 1, |made| made.rank != seat.rank);
                call("MPI_Intercomm_merge(").with(", @", &[is_high.into()])
            }
            _ => {
                if stem.contains("cart") || stem.contains("graph") {
                    context.changes.insert("Communicators have no topology.");
                }
                let colour = made.and_then(|made| context.leaders[made.scope as usize]);
                let (colour, key) = (colour.map_or(NOBODY, |rank| rank as i32), made.map_or(0, |made| made.rank));
                call("MPI_Comm_split(").with(", ?, @", &[colour, key as i32])
            }
        };
        Some(call.then(&result).with(");", &[]))
    }

    pub(super) fn free(&mut self, seat: Option<Seat>) -> Option<Statement> {
        let slot = self.communicators.made.remove(&seat?.scope)?;
        self.communicators.slots.give_back(slot);
        Some(Statement::new("MPI_Comm_free(&comm[@]);", &[slot]))
    }
}
