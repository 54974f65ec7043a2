//! Collectives that move none of the program's data, and what their members must agree on.

use record::log::{Action, Collective};
use record::{FaultKind, Gravity};

use super::Checker;
use super::collectives::bare;
use super::plan::Plan;
use super::scopes::Scope;
use super::spec::{Given, Name};
use crate::library::Layout;
use crate::recorder::combine;

/// Of a longer list, a term shows this many entries and a hash of all.
const SHOWN: usize = 16;

pub type Terms = Vec<(String, String)>;

pub fn term(name: &str, value: impl ToString) -> (String, String) {
    (name.into(), value.to_string())
}

pub fn flag(call: &Given, name: Name) -> (String, String) {
    term(call.label(name), call.int(name) != 0)
}

fn list(call: &Given, name: Name, length: i64) -> (String, String) {
    let entries: Vec<i64> = call.integers(name, length).collect();
    if entries.len() <= SHOWN {
        return term(call.label(name), format!("{entries:?}"));
    }
    let hash = entries.iter().fold(0, |hash, &entry| combine(hash, entry as u64)) as u32;
    term(call.label(name), format!("{:?} and {} more (hash {hash:x})", &entries[..SHOWN], entries.len() - SHOWN))
}

fn flags(call: &Given, name: Name, length: i64) -> (String, String) {
    term(call.label(name), format!("{:?}", call.integers(name, length).map(|flag| flag != 0).collect::<Vec<_>>()))
}

impl Checker {
    pub(super) fn plan_together(&mut self, call: &Given) -> Option<Plan> {
        self.check_topology_call(call)?;
        if call.spec.stem == "Comm_create_group" {
            self.tag(call, Name::Tag, false)?;
            return Some(Plan::default());
        }
        let Some(scope) = self.scope(call) else { return Some(Plan::default()) };
        let (mut plan, mut step) = (Plan::on(Some(&scope)), bare(call));
        step.root = self.root(call, &scope)?;
        step.terms = self.terms(call, &scope)?;
        if call.has(Name::Reorder) {
            step.terms.push(flag(call, Name::Reorder));
        }
        if call.has(Name::DispUnit) {
            self.plan_window(call, &mut plan)?;
        }
        plan.add_collective(step);
        Some(plan)
    }

    /// These calls are local, so any member may leave them out. The first calls of those that make them are
    /// compared as a collective that nobody waits for, in a scope of its own.
    pub(super) fn log_mapping(&mut self, call: &Given) {
        let Some(scope) = self.scope(call) else { return };
        let (Some(membership), Some(terms)) = (scope.first_mapping(), self.terms(call, &scope)) else { return };
        let (scope, request) = (membership.scope, self.log.take_request());
        self.log.step(call.site, Action::Open(membership));
        self.log
            .step(call.site, Action::Collective { scope, call: Collective { terms, ..bare(call) }.into(), request });
        self.log.step(call.site, Action::Close { scope });
        self.log.free_request(request);
    }

    fn terms(&mut self, call: &Given, scope: &Scope) -> Option<Terms> {
        Some(match call.spec.stem {
            "Comm_split" => {
                let colour = call.int(Name::Color);
                self.require(call, colour >= 0 || colour == call.mpi.abi.undefined, || {
                    format!("was given the colour {colour}, which is neither MPI_UNDEFINED nor at least 0")
                })?;
                Vec::new()
            }
            "Cart_create" | "Cart_map" => {
                let axes = call.number(Name::Ndims);
                vec![term("ndims", axes), list(call, Name::Dims, axes), flags(call, Name::Periods, axes)]
            }
            "Cart_sub" => match &scope.topology.as_ref()?.layout {
                Layout::Grid(axes) => vec![flags(call, Name::RemainDims, axes.len() as i64)],
                _ => Vec::new(),
            },
            "Graph_create" | "Graph_map" => {
                let nodes = call.number(Name::Nnodes);
                let edges = call.integers(Name::Index, nodes).last().unwrap_or(0);
                vec![term("nnodes", nodes), list(call, Name::Index, nodes), list(call, Name::Edges, edges)]
            }
            "Intercomm_create" => {
                let leader = self.rank(call, Name::LocalLeader, call.number(Name::LocalLeader), scope.size)?;
                if leader == scope.rank {
                    self.check_leader(call)?;
                }
                vec![term("local leader", leader), term("tag", call.int(Name::Tag))]
            }
            "Intercomm_merge" => vec![flag(call, Name::High)],
            "File_open" => vec![term("access mode", self.access_mode(call)?)],
            _ => Vec::new(),
        })
    }

    /// The arguments of `MPI_Intercomm_create` that matter only at a leader.
    fn check_leader(&mut self, call: &Given) -> Option<()> {
        let (kind, peers) = (mpi_api::constants::HandleKind::Communicator, call.handle(Name::PeerComm));
        if let super::handles::Detail::Scope(peers) =
            self.resolve(call, kind, Name::PeerComm, peers, Gravity::Certain)?
        {
            self.rank(call, Name::RemoteLeader, call.number(Name::RemoteLeader), peers.peers())?;
        }
        self.tag(call, Name::Tag, false).map(drop)
    }

    fn access_mode(&mut self, call: &Given) -> Option<String> {
        let names: Vec<&str> = self.constants.file_mode_names(call.int(Name::Amode)).collect();
        let has = |ends: &[&str]| names.iter().filter(|name| ends.iter().any(|end| name.ends_with(end))).count();
        let objection = match () {
            () if has(&["RDONLY", "WRONLY", "RDWR"]) != 1 => {
                "must have just one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
            }
            () if has(&["RDONLY"]) == 1 && has(&["CREATE", "EXCL"]) > 0 => "cannot create a file that it only reads",
            () if has(&["RDWR", "SEQUENTIAL"]) == 2 => "cannot both read and write a sequential file",
            () => return Some(names.join(" | ")),
        };
        self.faults.raise_error(FaultKind::FileMisuse, call.site, || {
            format!("{objection}, but `amode` is [{}]", names.join(" | "))
        });
        None
    }
}
