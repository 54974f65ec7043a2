//! `mpiscope completions` and `mpiscope manual`, both made from the command line's definition.

use analysis::EXPLANATIONS;
use anyhow::Result;
use clap::builder::{PossibleValue, Resettable};
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::{CommandLine, output};

const NAME: &str = env!("CARGO_BIN_NAME");

pub fn completions(shell: Shell) -> Result<()> {
    let codes = EXPLANATIONS.iter().map(|known| PossibleValue::new(known.code).help(known.title));
    // The generators would offer hidden commands too.
    let whole = CommandLine::command();
    let mut command = Command::new(NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(commands(&whole).cloned())
        .mut_subcommand("explain", |explain| {
            explain.mut_arg("code", |code| code.value_parser(codes.collect::<Vec<_>>()))
        });
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, NAME, &mut script);
    output::print(&String::from_utf8(script)?)
}

/// One page for all commands.
pub fn manual() -> Result<()> {
    let mut whole = CommandLine::command().disable_help_subcommand(true);
    whole.build();
    let mut page = Vec::new();
    let overview = Man::new(whole.clone().after_help(Resettable::Reset));
    overview.render_title(&mut page)?;
    overview.render_name_section(&mut page)?;
    overview.render_synopsis_section(&mut page)?;
    section("DESCRIPTION", whole.get_after_help().map(ToString::to_string)).to_writer(&mut page)?;

    for command in commands(&whole) {
        let about = command.get_about().map(|about| format!("{about}."));
        let paragraphs = [Some(command.clone().render_usage().to_string()), about];
        section(&format!("{NAME} {}", command.get_name()).to_uppercase(), paragraphs.into_iter().flatten())
            .to_writer(&mut page)?;
        let mut options = Vec::new();
        Man::new(command.clone().mut_arg("help", |help| help.hide(true))).render_options_section(&mut options)?;
        page.extend(String::from_utf8(options)?.replace(".SH OPTIONS\n", "").bytes());
        if let Some(closing) = command.get_after_help() {
            Roff::new().control("PP", []).text([roman(closing.to_string())]).to_writer(&mut page)?;
        }
    }

    let mut findings = section("FINDINGS", [format!("`{NAME} explain CODE` tells more about each.")]);
    for known in EXPLANATIONS {
        findings.control("TP", []).text([bold(known.code)]).text([roman(known.title)]);
    }
    findings.to_writer(&mut page)?;
    output::print(&String::from_utf8(page)?)
}

fn commands(whole: &Command) -> impl Iterator<Item = &Command> {
    whole.get_subcommands().filter(|command| !command.is_hide_set())
}

fn section(title: &str, paragraphs: impl IntoIterator<Item = String>) -> Roff {
    let mut section = Roff::new();
    section.control("SH", [title]);
    for paragraph in paragraphs {
        section.control("PP", []).text([roman(paragraph)]);
    }
    section
}
