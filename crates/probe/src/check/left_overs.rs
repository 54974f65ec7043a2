//! The requests that a process still holds at its end.

use std::collections::BTreeMap;

use record::{FaultKind, Gravity};

use super::Checker;
use super::requests::Operation;

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A wait ahead of the first start is usual in a loop, so that start takes the fault back.
pub fn report_never_started(faults: &mut super::faults::Faults, operation: &Operation) {
    if let (None, Some(site)) = (operation.started_at, operation.awaited_at) {
        faults.raise(FaultKind::RequestMisuse, Gravity::Probable, site, |fault| {
            fault.message = "was given a persistent request that is never started, so it completes nothing".into();
            fault.parties.push((operation.made_at.into(), "made here, and never passed to MPI_Start".into()));
        });
    }
}

impl Checker {
    pub(super) fn report_requests(&mut self) {
        let mut by_site = BTreeMap::<(u16, bool), (u64, &Operation)>::new();
        let all = self.requests.holders.values().flat_map(|holder| &holder.operations);
        for operation in all.filter(|operation| !operation.is_doubtful) {
            let (count, shown) = by_site.entry((operation.made_at, operation.is_active)).or_insert((0, operation));
            *count += 1;
            if operation.overwritten_at.is_some() || shown.plan.is_void {
                *shown = operation;
            }
            report_never_started(&mut self.faults, operation);
        }
        for ((site, is_active), (count, shown)) in by_site {
            if !is_active {
                self.faults.raise(FaultKind::Leak, Gravity::Probable, site, |fault| {
                    fault.message =
                        format!("made {} that the program never freed", counted(count, "persistent request"));
                });
                continue;
            }
            let gravity = if shown.plan.is_void { Gravity::Probable } else { Gravity::Certain };
            self.faults.raise(FaultKind::UnfinishedRequest, gravity, site, |fault| {
                fault.message =
                    format!("made {} that no wait or test completed before MPI ended", counted(count, "request"));
                let start = shown.started_at.filter(|_| shown.is_persistent);
                fault.parties.extend(start.map(|site| (site.into(), "last started here".into())));
                let label = "stores another request in the same variable";
                fault.parties.extend(shown.overwritten_at.map(|site| (site.into(), label.into())));
            });
        }
    }
}
