//! Partitioned transfers. MPI has a send's partition from `MPI_Pready` on, and a receive's until `MPI_Parrived`.
//! The program uses the others meanwhile, so only where its accesses are seen is there anything to check.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::check::Checker;
use crate::check::buffers::{FlightId, Region, Role};
use crate::check::spec::{Family, Form, Given, Name};

/// A transfer of more goes unwatched.
const MOST_PARTITIONS: i64 = 4 << 10;

struct Transfer {
    site: u16,
    base: usize,
    /// The first partition.
    region: Rc<Region>,
    stride: i64,
    /// By partition.
    flights: Vec<Option<FlightId>>,
}

/// By request.
#[derive(Default)]
pub struct Transfers(FxHashMap<usize, Transfer>);

/// The partitions that `MPI_Pready` or its kin name.
fn named(call: &Given) -> Vec<i64> {
    match call.spec.stem {
        "Pready_list" => call.integers(Name::ArrayOfPartitions, call.number(Name::Length)).collect(),
        "Pready_range" => {
            (call.number(Name::PartitionLow).max(0)..=call.number(Name::PartitionHigh).min(MOST_PARTITIONS)).collect()
        }
        _ => vec![call.number(Name::Partition)],
    }
}

impl Transfer {
    fn take_off(&mut self, checker: &mut Checker, partition: i64) {
        if let Some(flight @ None) = self.flights.get_mut(partition as usize) {
            let base = self.base.wrapping_add(self.stride.wrapping_mul(partition) as usize);
            *flight = checker.take_off(self.site, base, &self.region);
        }
    }

    fn land(&mut self, checker: &mut Checker, partition: i64) {
        let flight = self.flights.get_mut(partition as usize).and_then(Option::take);
        flight.into_iter().for_each(|flight| checker.land(flight, None));
    }
}

impl Checker {
    fn with_transfers(&mut self, work: impl FnOnce(&mut Self, &mut FxHashMap<usize, Transfer>)) {
        let Some(mut transfers) = self.watch.as_mut().map(|watch| std::mem::take(&mut watch.transfers)) else { return };
        work(self, &mut transfers.0);
        self.watch.iter_mut().for_each(|watch| watch.transfers = std::mem::take(&mut transfers));
    }

    /// `requests`: those that the call starts, if it does.
    pub(super) fn lend_partitions(&mut self, call: &Given, requests: &[usize]) {
        self.with_transfers(|this, transfers| match call.spec.family {
            _ if transfers.is_empty() => {}
            Family::Start => {
                for request in requests {
                    if let Some(transfer) = transfers.get_mut(request).filter(|it| it.region.role == Role::Written) {
                        (0..transfer.flights.len() as i64).for_each(|partition| transfer.take_off(this, partition));
                    }
                }
            }
            Family::Local if call.spec.stem.starts_with("Pready") => {
                if let Some(transfer) = transfers.get_mut(&call.mpi.handle(call.requests())) {
                    named(call).into_iter().for_each(|partition| transfer.take_off(this, partition));
                }
            }
            _ => {}
        });
    }

    pub(super) fn follow_partitions(&mut self, call: &Given, succeeded: bool) {
        self.with_transfers(|this, transfers| match call.spec.family {
            Family::Message if succeeded && call.spec.form == Form::Persistent && call.has(Name::Partitions) => {
                // SAFETY: MPI has just written the handle there.
                let request = unsafe { call.mpi.handle_at(call.requests(), 0) };
                transfers.extend(this.transfer(call, request).map(|transfer| (request, transfer)));
            }
            _ if transfers.is_empty() => {}
            Family::Local if succeeded && call.spec.stem == "Parrived" && call.result(Name::Flag) != Some(0) => {
                if let Some(transfer) = transfers.get_mut(&call.mpi.handle(call.requests())) {
                    transfer.land(this, call.number(Name::Partition));
                }
            }
            Family::Completion | Family::Request | Family::Start => transfers.retain(|request, transfer| {
                let operation = this.requests.holders.get(request).and_then(|holder| holder.operations.front());
                let (exists, goes_on) =
                    (operation.is_some(), operation.is_some_and(|it| it.is_active && !it.is_doubtful));
                // `MPI_Request_get_status` leaves active what it finds complete.
                if !goes_on || call.spec.stem.starts_with("Request_get_status") {
                    (0..transfer.flights.len() as i64).for_each(|partition| transfer.land(this, partition));
                }
                exists
            }),
            _ => {}
        });
    }

    fn transfer(&self, call: &Given, request: usize) -> Option<Transfer> {
        let region = self.requests.holders.get(&request)?.operations.back()?.plan.partition.clone()?;
        let stride = region.datatype.as_ref()?.extents.extent.saturating_mul(call.number(Name::Count));
        let count = Some(call.number(Name::Partitions)).filter(|count| (1..=MOST_PARTITIONS).contains(count))?;
        let (base, flights) = (call.address(Name::Buf), vec![None; count as usize]);
        Some(Transfer { site: call.site, base, region, stride, flights })
    }
}
