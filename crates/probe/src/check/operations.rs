//! Which reduction operation goes with which datatype.

use mpi_api::constants::HandleKind;
use record::{FaultKind, Gravity};

use super::Checker;
use super::data::Data;
use super::datatypes::Group::{self, *};
use super::spec::{Family, Given, Name};

/// The groups for which the standard defines an operation, and those that the libraries take besides.
fn groups(operation: &str) -> Option<(&'static [Group], &'static [Group])> {
    Some(match operation {
        "MPI_MAX" | "MPI_MIN" => (&[CInteger, FortranInteger, Floating], &[Text, Byte]),
        "MPI_SUM" | "MPI_PROD" => (&[CInteger, FortranInteger, Floating, Complex], &[Text, Byte]),
        "MPI_LAND" | "MPI_LOR" | "MPI_LXOR" => (&[CInteger, Logical], &[Text, Byte, FortranInteger]),
        "MPI_BAND" | "MPI_BOR" | "MPI_BXOR" => (&[CInteger, FortranInteger, Byte], &[Text]),
        "MPI_MINLOC" | "MPI_MAXLOC" => (&[Pair], &[]),
        _ => return None,
    })
}

impl Checker {
    /// Checks the argument `op` against the data, and returns its name.
    pub(super) fn operation(&mut self, call: &Given, data: &Data) -> Option<&'static str> {
        let handle = call.handle(Name::Op);
        self.resolve(call, HandleKind::Operation, Name::Op, handle, Gravity::Certain)?;
        let is_one_sided = call.spec.family == Family::Access;
        let known = self.handles.get(HandleKind::Operation, handle).map(|object| object.name);
        let name = known.flatten().unwrap_or("a user-defined operation");
        let datatype = data.datatype.as_ref().filter(|_| data.count > 0);
        let element = datatype.and_then(|datatype| datatype.element).filter(|&(_, group)| group != Unknown);
        let objection = match (groups(name), element) {
            _ if known == Some(None) && is_one_sided => Some((Gravity::Certain, "one-sided calls".into())),
            _ if name == "MPI_NO_OP" && is_one_sided && !call.has(Name::ResultAddr) => {
                Some((Gravity::Certain, "calls that fetch nothing".into()))
            }
            _ if matches!(name, "MPI_REPLACE" | "MPI_NO_OP") && !is_one_sided => {
                Some((Gravity::Certain, "reductions".into()))
            }
            (Some((defined, tolerated)), Some((basic, group))) if !defined.contains(&group) => Some((
                if tolerated.contains(&group) { Gravity::Probable } else { Gravity::Certain },
                String::from(basic),
            )),
            // The Fortran bindings pass such types for array sections, and some libraries take them.
            (Some(_), _) if !is_one_sided && datatype.is_some_and(|datatype| !datatype.is_predefined) => {
                Some((Gravity::Hunch, "derived datatypes".into()))
            }
            _ => None,
        };
        if let Some((gravity, what)) = objection {
            self.faults.raise(FaultKind::InvalidOperation, gravity, call.site, |fault| {
                fault.message = format!("was given {name}, which is not defined for {what}");
                let object = self.handles.get(HandleKind::Datatype, call.handle(Name::Datatype));
                let made_at = object.and_then(|object| object.owners.first());
                fault.parties.extend(made_at.map(|&site| (site.into(), "the datatype is made here".into())));
            });
        }
        Some(name)
    }
}
