//! Calls on an open file: which are collective, and the rules of access modes and split collectives.

use std::cell::Cell;

use mpi_api::constants::HandleKind;
use record::{FaultKind, Gravity};

use super::Checker;
use super::buffers::{FlightId, Role};
use super::collectives::bare;
use super::constructors::{Terms, flag, term};
use super::plan::Plan;
use super::spec::{Given, Name};
use crate::library::text;

#[derive(Default)]
pub struct State {
    /// The access mode, and where it was opened.
    opening: Cell<(i32, u16)>,
    split: Cell<Option<Split>>,
}

/// A split collective that has begun.
#[derive(Clone, Copy)]
struct Split {
    /// Without `_begin`.
    stem: &'static str,
    site: u16,
    flight: Option<FlightId>,
}

impl State {
    pub fn open(&self, call: &Given) {
        self.opening.set((call.int(Name::Amode), call.site));
    }
}

fn moves_data_together(stem: &str) -> bool {
    stem.contains("_all") || stem.contains("_ordered")
}

impl Checker {
    pub(super) fn plan_file_call(&mut self, call: &Given) -> Option<Plan> {
        let (stem, scope) = (call.spec.stem, self.scope(call));
        let mut plan = Plan { lingers: stem.ends_with("_begin"), ..Plan::on(scope.as_deref()) };
        if let Some(scope) = scope {
            self.check_access_mode(call, &scope.file)?;
        }
        if call.has(Name::Buf) && call.has(Name::Count) {
            let data = self.data(call, Name::Count, Name::Datatype)?;
            self.count(call, Name::Offset, call.number(Name::Offset))?;
            self.add_data(
                call,
                &mut plan,
                Name::Buf,
                &data,
                if stem.contains("read") { Role::Written } else { Role::Read },
            );
        }
        let terms: Terms = match stem {
            "File_set_view" => self.view(call)?,
            "File_seek_shared" => vec![term("whence", self.whence(call)?), term("offset", call.number(Name::Offset))],
            "File_seek" => return self.whence(call).map(|_| Plan::default()),
            "File_set_size" | "File_preallocate" => {
                vec![term("size", self.count(call, Name::Size, call.number(Name::Size))?)]
            }
            "File_set_atomicity" => vec![flag(call, Name::Flag)],
            "File_close" | "File_sync" | "File_set_info" => Vec::new(),
            _ if moves_data_together(stem) && !stem.ends_with("_end") => Vec::new(),
            _ => return Some(Plan { scope: record::NO_SCOPE, ..plan }),
        };
        plan.add_collective(record::log::Collective { terms, ..bare(call) });
        Some(plan)
    }

    fn view(&mut self, call: &Given) -> Option<Terms> {
        let etype = call.handle(Name::Etype);
        // Libraries take an elementary type that is not committed.
        self.typed(call, 1, Name::Filetype, call.handle(Name::Filetype))?;
        let size = self.handles.get(HandleKind::Datatype, etype).and_then(|object| match &object.detail {
            super::handles::Detail::Datatype(datatype) => Some(datatype.extents.extent),
            _ => None,
        });
        // SAFETY: the argument is a string, and not null.
        let representation = String::from_utf8_lossy(unsafe { text(call.address(Name::Datarep)) }).to_lowercase();
        let extent = size.map(|size| term("extent of the etype", format!("{size} bytes")));
        Some([term("datarep", representation)].into_iter().chain(extent).collect())
    }

    fn whence(&mut self, call: &Given) -> Option<&'static str> {
        let whence = call.int(Name::Whence);
        match self.constants.seek.iter().position(|&known| known == whence) {
            Some(index) => Some(["MPI_SEEK_SET", "MPI_SEEK_CUR", "MPI_SEEK_END"][index]),
            None => self.reject(call, || format!("was given {whence} as `whence`, which is no MPI_SEEK_ constant")),
        }
    }

    fn check_access_mode(&mut self, call: &Given, file: &State) -> Option<()> {
        let (stem, (mode, opened_at)) = (call.spec.stem, file.opening.get());
        let (reads, writes) = (stem.starts_with("File_read"), stem.starts_with("File_write"));
        let resizes = matches!(stem, "File_set_size" | "File_preallocate");
        let is_shared = stem.contains("_shared") || stem.contains("_ordered");
        let forbids = |name: &&str| match *name {
            "MPI_MODE_RDONLY" => writes || resizes,
            "MPI_MODE_WRONLY" => reads,
            "MPI_MODE_SEQUENTIAL" => (reads || writes) && !is_shared || resizes || stem.starts_with("File_seek"),
            _ => false,
        };
        let Some(name) = self.constants.file_mode_names(mode).find(forbids) else { return Some(()) };
        self.faults.raise(FaultKind::FileMisuse, Gravity::Certain, call.site, |fault| {
            fault.message = format!("is not allowed on a file that was opened with {name}");
            fault.parties.push((opened_at.into(), "opened here".into()));
        });
        None
    }

    #[inline(never)]
    pub(super) fn before_file_call(&mut self, call: &Given) {
        let Some(scope) = self.scope(call) else { return };
        let (stem, split) = (call.spec.stem, scope.file.split.get());
        let message = match (stem.strip_suffix("_end"), split) {
            (Some(begun), Some(split)) if begun == split.stem => return,
            (Some(_), Some(_)) => "does not match the split collective that has begun on the file",
            (Some(_), None) => "ends a split collective, but none has begun on the file",
            (None, Some(_))
                if moves_data_together(stem)
                    || matches!(stem, "File_close" | "File_set_view" | "File_sync" | "File_seek_shared") =>
            {
                "is called while a split collective is pending on the file"
            }
            _ => return,
        };
        self.faults.raise(FaultKind::FileMisuse, Gravity::Certain, call.site, |fault| {
            fault.message = message.into();
            fault.parties.extend(split.map(|split| (split.site.into(), "begun here".into())));
        });
    }

    #[inline(never)]
    pub(super) fn after_file_call(&mut self, call: &Given, flight: Option<FlightId>) {
        let begun = call.spec.stem.strip_suffix("_begin").map(|stem| Split { stem, site: call.site, flight });
        if begun.is_some() || call.spec.stem.ends_with("_end") {
            let ended = self.scope(call).map_or(begun, |scope| scope.file.split.replace(begun));
            ended.and_then(|split| split.flight).into_iter().for_each(|flight| self.land(flight, Some(call.site)));
        }
    }
}
