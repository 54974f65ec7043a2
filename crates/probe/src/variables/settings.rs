//! Writing a control variable by its name, and saying what to do instead when that fails.

use record::Family;
use record::variables::{ControlVariable, suggestions};

use super::interface::Interface;

pub fn find(interface: &Interface, name: &str) -> Result<ControlVariable, String> {
    interface.control_variable_named(name).ok_or_else(|| {
        let names: Vec<String> = interface.control_variables().map(|known| known.variable.name).collect();
        let hint = suggestions(name, names.iter().map(String::as_str));
        format!("{} has no control variable `{name}`; {hint}`mpiscope vars PROGRAM` lists them", interface.library.name)
    })
}

/// Returns the name, and the value that was read back.
pub fn set(interface: &Interface, name: &str, value: &str) -> Result<(String, String), String> {
    let known = find(interface, name)?;
    let refusal = |reason: String| {
        let instead = match interface.library.family {
            _ if reason.starts_with("it takes") => String::new(),
            Family::OpenMpi => format!("; try OMPI_MCA_{name} in the environment"),
            _ => format!("; try {name} in the environment"),
        };
        format!("{} does not set {name} to `{value}`: {reason}{instead}", interface.library.name)
    };
    // MPICH would let it be written.
    if !known.is_writable() {
        return Err(refusal(format!("its scope is {}", known.scope)));
    }
    let written = interface.write(&known.variable, value).map_err(refusal)?;
    match interface.read(&known.variable).map_err(refusal)? {
        read if read == written => Ok((name.into(), read)),
        read => Err(refusal(format!("it reads back as `{read}`"))),
    }
}
