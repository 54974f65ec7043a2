//! `mpiscope vars --lifetime`: writes a variable, starts MPI, and looks for the value; with and without the gap.

use anyhow::{Context, Result, bail};
use finding::printable;
use record::variables::{Catalog, ControlVariable, Inquiry, Trial};
use serde::Serialize;

use super::child::{self, Outcome};
use super::library::Library;
use crate::Usage;

/// Variables that users do set, and with any value of which MPI starts.
const USUAL: [&str; 2] = ["coll_tuned_allreduce_algorithm", "MPIR_CVAR_BCAST_SHORT_MSG_SIZE"];

#[derive(Serialize)]
pub struct Lifetimes {
    library: String,
    variables: Vec<Lifetime>,
}

#[derive(Serialize)]
struct Lifetime {
    name: String,
    default: String,
    written: String,
    across_gap: Fate,
    kept_open: Fate,
}

#[derive(Serialize)]
struct Fate {
    /// `kept`, `reset`, `changed`, `gone` or `failed`.
    outcome: &'static str,
    summary: String,
    value: Option<String>,
    indices: [Option<i32>; 2],
    counts: [Option<i32>; 2],
}

/// A variable, and a value that it does not have.
fn usual_setting(catalog: &Catalog) -> Option<(String, String)> {
    let setting = |known: &ControlVariable| {
        let (variable, value) = (&known.variable, known.value.as_ref().filter(|_| known.is_writable())?);
        let other = match &variable.enumeration[..] {
            [] => value.parse::<i32>().ok()?.checked_add(1)?.to_string(),
            items => items.iter().find(|(_, name)| name != value)?.1.clone(),
        };
        Some((variable.name.clone(), other))
    };
    let all = catalog.control_variables.iter();
    all.clone().filter(|known| USUAL.contains(&known.variable.name.as_str())).chain(all).find_map(setting)
}

fn try_one(library: &Library, name: &str, value: &str, keeps_open: bool) -> Result<(Trial, Fate)> {
    let inquiry = Inquiry::Try { name: name.into(), value: value.into(), keeps_open };
    let Outcome { answer, end, last_words } = child::ask::<Trial>(library, &inquiry)?;
    let trial = match answer {
        Some(Ok(trial)) => trial,
        Some(Err(reason)) => bail!(Usage(printable(&reason))),
        None => bail!("the library {end} before {name} is written\n{last_words}"),
    };
    let (outcome, summary) = match (&trial.next_call, &trial.found) {
        (Some(call), _) => ("failed", format!("the library {end} in {call}")),
        (_, None) => ("gone", "the variable is gone".into()),
        (_, Some(found)) if *found == trial.written => ("kept", "kept".into()),
        (_, Some(found)) if *found == trial.default => ("reset", "back to its default".into()),
        (_, Some(found)) => ("changed", format!("changed to {found}")),
    };
    let fate = Fate { outcome, summary, value: trial.found.clone(), indices: trial.indices, counts: trial.counts };
    Ok((trial, fate))
}

pub fn try_all(library: &Library, catalog: &Catalog, mut settings: Vec<(String, String)>) -> Result<Lifetimes> {
    if settings.is_empty() {
        settings.push(usual_setting(catalog).context("no variable suggests itself: name one with --cvar NAME=VALUE")?);
    }
    let lifetime = |(name, value): (String, String)| {
        let (Trial { default, written, .. }, kept_open) = try_one(library, &name, &value, true)?;
        if written == default {
            bail!(Usage(printable(&format!(
                "{name} is {default} anyway, so a loss would not show: write another value"
            ))));
        }
        let (_, across_gap) = try_one(library, &name, &value, false)?;
        Ok(Lifetime { name, default, written, across_gap, kept_open })
    };
    Ok(Lifetimes {
        library: catalog.library.clone(),
        variables: settings.into_iter().map(lifetime).collect::<Result<_>>()?,
    })
}

impl Fate {
    fn text(&self) -> String {
        let change = |what: &str, pair: [Option<i32>; 2]| match pair {
            [Some(before), Some(after)] if before != after => format!("; {what} went from {before} to {after}"),
            _ => String::new(),
        };
        [self.summary.clone(), change("its index", self.indices), change("the number of variables", self.counts)]
            .concat()
    }
}

impl Lifetimes {
    pub fn text(&self) -> String {
        let mut lines = vec![format!("{}, with a value that is written before MPI_Init:", self.library)];
        for Lifetime { name, default, written, across_gap, kept_open } in &self.variables {
            lines.push(format!("{name} = {written} (default: {default})"));
            lines.push(format!("  MPI_T finalized before MPI_Init:  {}", across_gap.text()));
            lines.push(format!("  MPI_T kept open across MPI_Init:  {}", kept_open.text()));
        }
        lines.push("The standard promises nothing across that gap. --cvar keeps MPI_T open.".into());
        lines.iter().map(|line| printable(line) + "\n").collect()
    }
}
