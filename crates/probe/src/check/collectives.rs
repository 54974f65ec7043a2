//! Collectives that move data: what is significant on this member, and what it sends to and receives from whom.

use record::NO_PEER;
use record::log::{Action, Amounts, BLOCKING, Collective, IS_ROOT};

use super::Checker;
use super::buffers::Role;
use super::data::Data;
use super::datatypes::Footprint;
use super::plan::Plan;
use super::scopes::Scope;
use super::spec::{Given, Name};

/// The arguments that describe one direction.
struct Side {
    buffer: Name,
    count: Name,
    counts: Name,
    displacements: Name,
    datatype: Name,
    datatypes: Name,
    role: Role,
}

const SENT: Side = Side {
    buffer: Name::Sendbuf,
    count: Name::Sendcount,
    counts: Name::Sendcounts,
    displacements: Name::Sdispls,
    datatype: Name::Sendtype,
    datatypes: Name::Sendtypes,
    role: Role::Read,
};

const RECEIVED: Side = Side {
    buffer: Name::Recvbuf,
    count: Name::Recvcount,
    counts: Name::Recvcounts,
    displacements: Name::Rdispls,
    datatype: Name::Recvtype,
    datatypes: Name::Recvtypes,
    role: Role::Written,
};

/// One member's part in a collective, while it is being worked out.
struct Part<'a> {
    call: &'a Given<'a>,
    scope: &'a Scope,
    plan: Plan,
    step: Collective,
}

/// A collective's step, before anything is known of its arguments.
pub fn bare(call: &Given) -> Collective {
    Collective { procedure: mpi_api::base_name(call.entry.name()).into(), root: NO_PEER, ..Collective::default() }
}

impl Plan {
    pub fn add_collective(&mut self, step: Collective) {
        self.add_step(Action::Collective { scope: self.scope, call: step.into(), request: BLOCKING });
    }
}

fn share(amounts: &Amounts, peer: u32) -> Amounts {
    match amounts {
        Amounts::PerPeer(all) => Amounts::Each(all[peer as usize]),
        same => same.clone(),
    }
}

fn among(amounts: Amounts, neighbours: &[i32]) -> Amounts {
    let signature = |index: usize| match &amounts {
        Amounts::PerPeer(all) => all.get(index).copied(),
        Amounts::Each(each) => Some(*each),
        _ => None,
    };
    let real =
        neighbours.iter().enumerate().filter_map(|(index, &rank)| Some((rank.try_into().ok()?, signature(index)?)));
    Amounts::Neighbours(real.collect())
}

impl Checker {
    pub(super) fn plan_collective(&mut self, call: &Given) -> Option<Plan> {
        let Some(scope) = self.scope_in_use(call) else { return Some(Plan::default()) };
        let mut part = Part { call, scope: &scope, plan: Plan::on(Some(&scope)), step: bare(call) };
        part.step.root = self.root(call, &scope)?;
        match call.spec.stem {
            stem if stem.starts_with("Neighbor_") => self.among_neighbours(&mut part)?,
            stem if stem.starts_with("Reduce_scatter") => self.reduce_and_scatter(&mut part)?,
            _ if call.has(Name::Root) => self.rooted(&mut part)?,
            _ if call.has(Name::Op) => self.reduce_for_all(&mut part)?,
            _ => self.among_all(&mut part)?,
        }
        part.plan.add_collective(part.step);
        Some(part.plan)
    }

    /// In the log's terms.
    pub(super) fn root(&mut self, call: &Given, scope: &Scope) -> Option<i32> {
        match call.get(Name::Root) {
            None => Some(NO_PEER),
            Some(root) if scope.is_inter() && root == call.mpi.abi.root.into() => Some(IS_ROOT),
            Some(root) if scope.is_inter() && root == call.mpi.abi.proc_null.into() => Some(NO_PEER),
            Some(root) => Some(self.rank(call, Name::Root, root, scope.peers())? as i32),
        }
    }

    fn is_in_place(&self, part: &Part, side: &Side) -> bool {
        !part.scope.is_inter() && part.call.address(side.buffer) == self.constants.in_place
    }

    fn agree_on_place(&self, part: &mut Part) {
        let buffer = if self.is_in_place(part, &SENT) { "MPI_IN_PLACE" } else { "a buffer of its own" };
        part.step.terms.push(("send buffer".into(), buffer.into()));
    }

    /// Checks one direction, whose buffer has `blocks` parts. Only those for which `is_used` holds are touched.
    fn side(&mut self, part: &mut Part, side: &Side, blocks: u32, is_used: &dyn Fn(usize) -> bool) -> Option<Amounts> {
        let (call, length) = (part.call, i64::from(blocks));
        let mut pieces: Vec<(Data, i64)> = Vec::new();
        let amounts = if call.has(side.counts) {
            let counts = self.array(call, side.counts, length)?;
            let places = self.array(call, call.either(&[side.displacements, Name::Displs]), length)?;
            let has_types = call.has(side.datatypes);
            if has_types && blocks > 0 {
                self.pointer(call, side.datatypes)?;
            }
            let mut types = call.handles(side.datatypes, length);
            let most = counts.iter().copied().max().unwrap_or(0).max(0);
            let common = if has_types {
                None
            } else {
                self.typed(call, most, side.datatype, call.handle(side.datatype))?.datatype
            };
            let unit = common.as_ref().map_or(1, |datatype| datatype.extents.extent);
            for (count, place) in counts.into_iter().zip(places) {
                let data = match (self.count(call, side.counts, count)?, types.next()) {
                    (1.., Some(handle)) => self.typed(call, count, side.datatypes, handle)?,
                    _ => Data { count, datatype: common.clone() },
                };
                pieces.push((data, place.saturating_mul(unit)));
            }
            Amounts::PerPeer(pieces.iter().map(|(data, _)| data.signature()).collect())
        } else {
            let data = self.data(
                call,
                call.either(&[side.count, Name::Count]),
                call.either(&[side.datatype, Name::Datatype]),
            )?;
            if !call.spec.stem.starts_with("Neighbor_") {
                self.add_data(call, &mut part.plan, side.buffer, &data.times(length), side.role);
                return Some(Amounts::Each(data.signature()));
            }
            let step = data.datatype.as_ref().map_or(0, |datatype| datatype.extents.extent.saturating_mul(data.count));
            pieces.extend((0..length).map(|index| (data.clone(), step.saturating_mul(index))));
            Amounts::Each(data.signature())
        };
        let used = pieces.iter().enumerate().filter(|&(index, _)| is_used(index));
        let footprint = Footprint::union(used.map(|(_, (data, place))| (data.footprint(), *place))).unwrap_or_default();
        let datatype = pieces.first().and_then(|(data, _)| data.datatype.clone()).filter(|_| !call.has(side.datatypes));
        self.add_region(call, &mut part.plan, side.buffer, footprint, datatype, side.role);
        Some(amounts)
    }

    fn whole_side(&mut self, part: &mut Part, side: &Side, blocks: u32) -> Option<Amounts> {
        self.side(part, side, blocks, &|_| true)
    }

    fn reduction(&mut self, part: &mut Part, data: &Data) -> Option<()> {
        part.step.terms.push(("operation".into(), self.operation(part.call, data)?.into()));
        Some(())
    }

    fn rooted(&mut self, part: &mut Part) -> Option<()> {
        let (call, scope, root) = (part.call, part.scope, part.step.root);
        let is_root = root == IS_ROOT || !scope.is_inter() && root as u32 == scope.rank;
        // Whether it has a part like that of the members other than the root.
        let is_member = root >= 0;
        if call.has(Name::Op) {
            if root == NO_PEER {
                // Its group must agree on the operation, which is not significant here.
                let name = self.handles.get(mpi_api::constants::HandleKind::Operation, call.handle(Name::Op));
                let name = name.and_then(|object| object.name).unwrap_or("a user-defined operation");
                part.step.terms.push(("operation".into(), name.into()));
                return Some(());
            }
            let data = self.data(call, Name::Count, Name::Datatype)?;
            self.reduction(part, &data)?;
        }
        match call.spec.stem {
            "Bcast" if is_root => part.step.sends = self.whole_side(part, &Side { buffer: Name::Buffer, ..SENT }, 1)?,
            "Bcast" if is_member => {
                part.step.receives = self.whole_side(part, &Side { buffer: Name::Buffer, ..RECEIVED }, 1)?;
            }
            "Bcast" => {}
            stem => {
                let scatters = stem.starts_with("Scatter");
                let (all, own) = if scatters { (&SENT, &RECEIVED) } else { (&RECEIVED, &SENT) };
                let blocks = if stem == "Reduce" { 1 } else { scope.peers() };
                let at_root = if is_root { self.whole_side(part, all, blocks)? } else { Amounts::None };
                let own = match is_member {
                    true if is_root && self.is_in_place(part, own) => share(&at_root, scope.rank),
                    true => self.whole_side(part, own, 1)?,
                    false => Amounts::None,
                };
                (part.step.sends, part.step.receives) = if scatters { (at_root, own) } else { (own, at_root) };
            }
        }
        Some(())
    }

    fn reduce_for_all(&mut self, part: &mut Part) -> Option<()> {
        let (call, is_in_place) = (part.call, self.is_in_place(part, &SENT));
        let data = self.data(call, Name::Count, Name::Datatype)?;
        self.reduction(part, &data)?;
        if call.spec.stem == "Allreduce" {
            self.agree_on_place(part);
        } else {
            self.require(call, !part.scope.is_inter(), || "cannot take an intercommunicator".into())?;
        }
        if !is_in_place {
            self.add_data(call, &mut part.plan, Name::Sendbuf, &data, Role::Read);
        }
        if call.spec.stem != "Exscan" || part.scope.rank > 0 {
            self.add_data(call, &mut part.plan, Name::Recvbuf, &data, Role::Written);
        }
        (part.step.sends, part.step.receives) = (Amounts::Each(data.signature()), Amounts::Each(data.signature()));
        Some(())
    }

    fn reduce_and_scatter(&mut self, part: &mut Part) -> Option<()> {
        let (call, scope) = (part.call, part.scope);
        let name = call.either(&[Name::Recvcounts, Name::Recvcount]);
        let counts = match call.get(Name::Recvcount) {
            Some(count) => vec![count; scope.size as usize],
            None => self.array(call, name, scope.size.into())?,
        };
        let total =
            counts.iter().try_fold(0i64, |sum, &count| Some(sum.saturating_add(self.count(call, name, count)?)))?;
        let whole = self.typed(call, total, Name::Datatype, call.handle(Name::Datatype))?;
        let of = |count| Data { count, ..whole.clone() };
        let own = of(counts[scope.rank as usize]);
        self.reduction(part, &whole)?;
        if self.is_in_place(part, &SENT) {
            self.add_data(call, &mut part.plan, Name::Recvbuf, &whole, Role::Written);
        } else {
            self.add_data(call, &mut part.plan, Name::Sendbuf, &whole, Role::Read);
            self.add_data(call, &mut part.plan, Name::Recvbuf, &own, Role::Written);
        }
        let is_block = name == Name::Recvcount;
        if is_block {
            self.agree_on_place(part);
        }
        // Each group of an intercommunicator cuts the other's vector in its own way.
        let each = Amounts::Each(if scope.is_inter() { &whole } else { &own }.signature());
        let per_peer = || Amounts::PerPeer(counts.iter().map(|&count| of(count).signature()).collect());
        (part.step.sends, part.step.receives) =
            (if is_block || scope.is_inter() { each.clone() } else { per_peer() }, each);
        Some(())
    }

    fn among_all(&mut self, part: &mut Part) -> Option<()> {
        let (peers, gathers) = (part.scope.peers(), part.call.spec.stem.starts_with("Allgather"));
        self.agree_on_place(part);
        part.step.receives = self.whole_side(part, &RECEIVED, peers)?;
        part.step.sends = match (self.is_in_place(part, &SENT), gathers) {
            (true, true) => share(&part.step.receives, part.scope.rank),
            (true, false) => part.step.receives.clone(),
            (false, _) => self.whole_side(part, &SENT, if gathers { 1 } else { peers })?,
        };
        Some(())
    }

    fn among_neighbours(&mut self, part: &mut Part) -> Option<()> {
        let Some(topology) = &part.scope.topology else {
            return self.reject(part.call, || "was given a communicator that has no topology".into());
        };
        let (sources, destinations) = (&topology.sources, &topology.destinations);
        let sends = match part.call.spec.stem.contains("allgather") {
            true => self.side(part, &SENT, 1, &|_| destinations.iter().any(|&rank| rank >= 0))?,
            false => self.side(part, &SENT, destinations.len() as u32, &|index| destinations[index] >= 0)?,
        };
        let receives = self.side(part, &RECEIVED, sources.len() as u32, &|index| sources[index] >= 0)?;
        (part.step.sends, part.step.receives) = (among(sends, destinations), among(receives, sources));
        // On a grid, what goes out to one side comes in from the other. That matters where both are one rank.
        if let (crate::library::Layout::Grid(_), Amounts::Neighbours(all)) = (&topology.layout, &mut part.step.receives)
        {
            let mut listed = 0;
            for pair in sources.chunks(2) {
                let real = pair.iter().filter(|&&rank| rank >= 0).count();
                all[listed..listed + real].reverse();
                listed += real;
            }
        }
        Some(())
    }
}
