//! A buffer with its count and datatype.

use std::rc::Rc;

use mpi_api::constants::HandleKind;
use record::log::Signature;
use record::{FaultKind, Gravity, UNKNOWN_BYTES};

use super::Checker;
use super::buffers::{Region, Role};
use super::datatypes::{Datatype, Footprint};
use super::handles::Detail;
use super::plan::Plan;
use super::spec::{Family, Given, Name};

/// No data lies at a lower address.
const LOWEST_ADDRESS: i64 = 4096;

/// So many of a datatype, which is `None` if the probe knows nothing of it.
#[derive(Clone)]
pub struct Data {
    pub count: i64,
    pub datatype: Option<Rc<Datatype>>,
}

impl Data {
    pub fn signature(&self) -> Signature {
        match &self.datatype {
            _ if self.count == 0 => Signature::default(),
            Some(datatype) => Signature {
                pattern: datatype.pattern.as_ref().map_or(0, |pattern| pattern.id),
                bytes: (datatype.extents.size as u64).saturating_mul(self.count as u64),
            },
            None => Signature { pattern: 0, bytes: UNKNOWN_BYTES },
        }
    }

    pub fn times(&self, factor: i64) -> Self {
        Self { count: self.count.saturating_mul(factor), datatype: self.datatype.clone() }
    }

    pub fn footprint(&self) -> Footprint {
        self.datatype.as_ref().map(|datatype| datatype.row(self.count)).unwrap_or_default()
    }
}

impl Checker {
    /// Checks a count and a datatype. A procedure without a count moves one element.
    pub(super) fn data(&mut self, call: &Given, count: Name, datatype: Name) -> Option<Data> {
        let count = self.count(call, count, call.get(count).unwrap_or(1))?;
        self.typed(call, count, datatype, call.handle(datatype))
    }

    pub(super) fn typed(&mut self, call: &Given, count: i64, name: Name, handle: usize) -> Option<Data> {
        // Libraries differ on whether no data needs a datatype.
        let gravity = if count > 0 { Gravity::Certain } else { Gravity::Hunch };
        let Detail::Datatype(datatype) = self.resolve(call, HandleKind::Datatype, name, handle, gravity)? else {
            return Some(Data { count, datatype: None });
        };
        if let Some(object) = self.handles.get(HandleKind::Datatype, handle).filter(|object| object.is_uncommitted) {
            self.faults.raise(FaultKind::InvalidHandle, gravity, call.site, |fault| {
                fault.message = format!("was given a datatype that is not committed as `{}`", call.label(name));
                let label = "made here, and never passed to MPI_Type_commit";
                fault.parties.extend(object.owners.first().map(|&site| (site.into(), label.into())));
            });
        }
        datatype.pattern.iter().for_each(|pattern| self.log.pattern(pattern));
        Some(Data { count, datatype: Some(datatype) })
    }

    pub(super) fn add_data(&mut self, call: &Given, plan: &mut Plan, buffer: Name, data: &Data, role: Role) {
        self.add_region(call, plan, buffer, data.footprint(), data.datatype.clone(), role);
    }

    /// Makes a buffer argument part of the plan.
    pub(super) fn add_region(
        &mut self,
        call: &Given,
        plan: &mut Plan,
        buffer: Name,
        footprint: Footprint,
        datatype: Option<Rc<Datatype>>,
        role: Role,
    ) {
        let (address, label) = (call.address(buffer), call.label(buffer));
        let Some(position) = call.position(buffer).filter(|_| !footprint.is_empty()) else { return };
        if address == self.constants.in_place {
            self.reject::<()>(call, || {
                format!("was given MPI_IN_PLACE as `{label}`, which cannot take it on this rank")
            });
        } else if address == 0 && (0..LOWEST_ADDRESS).contains(&footprint.bounds.0) {
            // Otherwise it is MPI_BOTTOM, and the datatype holds addresses.
            let kind = if role == Role::Lent && call.has(Name::Base) {
                FaultKind::WindowMemory
            } else {
                FaultKind::InvalidArgument
            };
            let bytes = footprint.bounds.1 - footprint.bounds.0;
            self.faults
                .raise_error(kind, call.site, || format!("was given a null pointer as `{label}`, for {bytes} bytes"));
        } else {
            if role == Role::Written && footprint.overlaps_itself() {
                self.faults.raise_error(FaultKind::BufferOverlap, call.site, || {
                    format!("writes some bytes of `{label}` twice: its datatype or displacements overlap")
                });
            }
            let mut region = Region::new(position, label, footprint, datatype, role);
            region.is_room =
                role == Role::Written && matches!(call.spec.family, Family::Message | Family::Claim | Family::File);
            region.is_partly_kept =
                call.spec.stem.contains("ather") && call.address(Name::Sendbuf) == self.constants.in_place;
            plan.regions.push(Rc::new(region));
        }
    }

    /// Packing, unpacking and `MPI_Reduce_local`.
    pub(super) fn plan_copy(&mut self, call: &Given) -> Option<Plan> {
        let mut plan = Plan::default();
        let data = self.data(call, call.either(&[Name::Incount, Name::Outcount, Name::Count]), Name::Datatype)?;
        if !call.has(Name::Outcount) {
            self.add_data(call, &mut plan, Name::Inbuf, &data, Role::Read);
        }
        if !call.has(Name::Incount) {
            self.add_data(call, &mut plan, call.either(&[Name::Inoutbuf, Name::Outbuf]), &data, Role::Written);
        }
        if call.has(Name::Op) {
            self.operation(call, &data)?;
        } else if !call.has(Name::Datarep) && data.signature().bytes != UNKNOWN_BYTES {
            let size = call.either(&[Name::Outsize, Name::Insize]);
            // SAFETY: the argument points to an integer as wide as the size.
            let position = unsafe { call.width(size).read(call.address(Name::Position), 0) };
            let (room, bytes) = (call.number(size), data.signature().bytes);
            self.require(call, position >= 0 && room.saturating_sub(position).max(0) as u64 >= bytes, || {
                format!("moves {bytes} bytes at position {position}, but `{}` is {room}", call.label(size))
            })?;
        }
        Some(plan)
    }
}
