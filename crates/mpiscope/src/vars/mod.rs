//! `mpiscope vars`, and the flags `--cvar` and `--pvar` of the commands that start a job.

mod child;
mod library;
mod lifetime;
mod text;

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use record::variables::{Catalog, Wishes, suggestions};

use crate::format::TextOrJson;
use crate::{Usage, output};
pub use child::inquire;

#[derive(Args)]
#[group(id = "variable_flags")]
pub struct Flags {
    /// Set an MPI_T control variable before MPI_Init; `mpiscope vars` lists them
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    cvar: Vec<(String, String)>,
    /// Sample an MPI_T performance variable, for the trace; `queues` stands for the queue lengths, which help explain a hang
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = parse_name)]
    pvar: Vec<String>,
}

impl Flags {
    /// For the command line of another mpiscope.
    pub fn words(&self) -> impl Iterator<Item = String> {
        let settings = self.cvar.iter().map(|(name, value)| format!("--cvar={name}={value}"));
        settings.chain(self.pvar.iter().map(|name| format!("--pvar={name}")))
    }

    pub fn wishes(self) -> Wishes {
        // Of two values for one variable, the later counts.
        let is_last = |&(index, (name, _)): &(usize, &(String, String))| {
            self.cvar[index + 1..].iter().all(|later| later.0 != *name)
        };
        Wishes {
            settings: self.cvar.iter().enumerate().filter(is_last).map(|(_, setting)| setting.clone()).collect(),
            sampled: self.pvar,
        }
    }
}

/// These come back in one-line notices, which must fit a symbolic link.
const LONGEST_NAME: usize = 200;
const LONGEST_VALUE: usize = 1000;

fn parse_name(text: &str) -> Result<String, &'static str> {
    let is_name = (1..=LONGEST_NAME).contains(&text.len()) && !text.contains(char::is_control);
    is_name.then(|| text.into()).ok_or("that is no variable's name")
}

fn parse_setting(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it like NAME=VALUE")?;
    if value.len() > LONGEST_VALUE || value.contains(char::is_control) {
        return Err(format!("a value is one line of at most {LONGEST_VALUE} bytes"));
    }
    Ok((parse_name(name)?, value.into()))
}

#[derive(Args)]
#[group(id = "vars")]
pub struct Arguments {
    /// A program or library that links MPI, or a command that holds one; it is not run [default: the MPI of mpicc]
    #[arg(value_name = "PROGRAM")]
    program: Vec<OsString>,
    /// Only those with this text in their name or description, in any case; if repeated, with each
    #[arg(long, value_name = "TEXT")]
    search: Vec<String>,
    /// Tell all about the variable or category of this name
    #[arg(long, value_name = "NAME", conflicts_with = "search")]
    describe: Vec<String>,
    /// Only this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// Start MPI first, as a job of one rank: libraries then add and drop variables
    #[arg(long)]
    after_init: bool,
    /// Try whether a value survives the gap between MPI_T_finalize and MPI_Init
    #[arg(long, conflicts_with_all = ["search", "describe", "kind", "after_init"])]
    lifetime: bool,
    /// What --lifetime writes [default: a variable that tunes a collective]
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting, requires = "lifetime")]
    cvar: Vec<(String, String)>,
    /// Who is to read it
    #[arg(long, default_value = "text")]
    format: TextOrJson,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    #[value(alias = "cvar")]
    Control,
    #[value(alias = "pvar")]
    Performance,
    Category,
}

pub fn vars(arguments: Arguments) -> Result<()> {
    let library = library::find(&arguments.program)?;
    let mut catalog = child::catalog(&library, arguments.after_init)?;
    if arguments.lifetime {
        let lifetimes = lifetime::try_all(&library, &catalog, arguments.cvar)?;
        return output::print(&match arguments.format {
            TextOrJson::Text => lifetimes.text(),
            TextOrJson::Json => json(&lifetimes)?,
        });
    }
    select(&mut catalog, &arguments)?;
    output::print(&match arguments.format {
        TextOrJson::Json => json(&catalog)?,
        TextOrJson::Text if arguments.describe.is_empty() => text::list(&catalog),
        TextOrJson::Text => text::descriptions(&catalog),
    })
}

fn json(answer: &impl serde::Serialize) -> Result<String> {
    let mut value = serde_json::to_value(answer)?;
    value["format_version"] = 1.into();
    Ok(serde_json::to_string_pretty(&value)?)
}

fn select(catalog: &mut Catalog, Arguments { search, describe, kind, .. }: &Arguments) -> Result<()> {
    let Catalog { library, control_variables, performance_variables, categories } = catalog;
    let control = control_variables.iter().map(|known| &known.variable.name);
    let performance = performance_variables.iter().map(|known| &known.variable.name);
    let names = control.chain(performance).chain(categories.iter().map(|known| &known.name));
    if let Some(unknown) = describe.iter().find(|typed| !names.clone().any(|name| name == *typed)) {
        let hint = suggestions(unknown, names.map(String::as_str));
        bail!(Usage(finding::printable(&format!(
            "{library} has no variable or category `{unknown}`; {hint}--search looks for a part"
        ))));
    }
    let is_chosen = |own: Kind, name: &String, description: &str| {
        let text = format!("{name}\n{description}").to_lowercase();
        kind.is_none_or(|kind| kind == own)
            && (describe.is_empty() || describe.contains(name))
            && search.iter().all(|part| text.contains(&part.to_lowercase()))
    };
    control_variables.retain(|it| is_chosen(Kind::Control, &it.variable.name, &it.variable.description));
    performance_variables.retain(|it| is_chosen(Kind::Performance, &it.variable.name, &it.variable.description));
    categories.retain(|it| is_chosen(Kind::Category, &it.name, &it.description));
    Ok(())
}
