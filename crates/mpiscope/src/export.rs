//! `mpiscope dump` and `mpiscope export`.

use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use finding::{counted, printable};
use formats::{Filter, Selection};
use timeline::{Rank, Time, Trace};

use crate::destination::DestinationChoice;
use crate::traced::TraceChoice;
use crate::{Usage, output};

/// Perfetto's web page has 2 to 4 GB of memory.
const MOST_CALLS_IN_A_BROWSER: u64 = 5_000_000;

#[derive(Args)]
#[command(next_help_heading = "Filters")]
struct FilterChoice {
    /// Only these ranks, such as 0,4-7
    #[arg(long, alias = "ranks", value_name = "LIST", value_delimiter = ',', value_parser = parse_ranks)]
    rank: Vec<RangeInclusive<Rank>>,
    /// Only calls that end at this time or later, counted from the job's first call: 1.5, 20ms, 3m
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Time>,
    /// Only calls that begin at this time or sooner
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Time>,
    /// Only these functions, such as MPI_Send,recv,'wait*'
    #[arg(long, alias = "functions", value_name = "LIST", value_delimiter = ',')]
    function: Vec<String>,
}

impl FilterChoice {
    fn select(self, trace: &Trace) -> Result<Selection<'_>> {
        let filter = Filter { ranks: self.rank, from: self.from, to: self.to, functions: self.function };
        Ok(Selection::new(trace, &filter).map_err(Usage)?)
    }
}

fn parse_ranks(text: &str) -> Result<RangeInclusive<Rank>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.is_empty() { Ok(Rank::MAX) } else { last.trim().parse() };
    let ranks = first.trim().parse().and_then(|first| Ok(first..=last?));
    ranks.ok().filter(|ranks| !ranks.is_empty()).ok_or("write ranks like 3, 0-7, 8- or 0,2,4")
}

fn parse_time(text: &str) -> Result<Time, String> {
    crate::run::parse_any_duration(text).map(|time| time.as_nanos().try_into().unwrap_or(Time::MAX))
}

#[derive(Args)]
pub struct DumpArguments {
    #[command(flatten)]
    trace: TraceChoice,
    #[command(flatten)]
    filter: FilterChoice,
}

pub fn dump(arguments: DumpArguments) -> Result<()> {
    let trace = arguments.trace.open()?;
    match formats::dump(&arguments.filter.select(&trace)?, io::stdout().lock()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.map(|calls| tell_what_lacks(&trace, calls)).context("cannot write to standard output"),
    }
}

#[derive(Args)]
pub struct ExportArguments {
    #[command(flatten)]
    trace: TraceChoice,
    /// What to write
    #[arg(long)]
    format: Format,
    #[command(flatten)]
    destination: DestinationChoice,
    #[command(flatten)]
    filter: FilterChoice,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A file for ui.perfetto.dev
    Perfetto,
    /// A folder for Vampir, ViTE and other OTF2 readers
    Otf2,
    /// A folder of tables for DuckDB, Polars and Spark
    Parquet,
    /// A picture of the timeline
    Svg,
}

pub fn export(ExportArguments { trace, format, destination, filter }: ExportArguments) -> Result<()> {
    if format == Format::Otf2 && !filter.function.is_empty() {
        bail!(Usage("OTF2 cannot take --function: its readers pair sends and receives by their order".into()));
    }
    let (visit, job) = trace.visit()?;
    let extension = match format {
        Format::Perfetto => "pftrace",
        Format::Otf2 => "otf2",
        Format::Parquet => "parquet",
        Format::Svg => "svg",
    };
    let (destination, trace) = (destination.of(&visit, extension), crate::traced::aligned(&visit, job)?);
    let selection = filter.select(&trace)?;
    let written = match format {
        Format::Perfetto => destination.write_file(|file| formats::perfetto(&selection, file))?,
        Format::Svg => destination.write_file(|file| formats::svg(&selection, file))?,
        Format::Otf2 => Some(destination.write_folder(|folder| formats::otf2(&selection, folder))?),
        Format::Parquet => Some(destination.write_folder(|folder| formats::parquet(&selection, folder))?),
    };
    let Some(calls) = written else { return Ok(()) };
    let advice = match format {
        Format::Perfetto if calls > MOST_CALLS_IN_A_BROWSER => {
            "; a browser may not hold so many, so choose fewer with --rank, --from and --to".into()
        }
        Format::Perfetto => "; open it at https://ui.perfetto.dev".into(),
        Format::Otf2 => format!("; open {} in it", formats::OTF2_ANCHOR_FILE),
        Format::Parquet if !trace.variables.is_empty() => {
            "; its tables are calls, messages, waits, causes, samples, sites and ranks".into()
        }
        Format::Parquet => "; its tables are calls, messages, waits, causes, sites and ranks".into(),
        Format::Svg => String::new(),
    };
    output::notice(&format!("wrote {} to {destination}{advice}", counted(calls, "call")));
    tell_what_lacks(&trace, calls);
    Ok(())
}

fn tell_what_lacks(trace: &Trace, calls: u64) {
    trace.all_notices().iter().for_each(|notice| output::notice(&printable(notice)));
    if trace.is_live {
        output::notice("the job still runs; this is its trace so far");
    }
    if calls == 0 {
        output::notice("no call passes the filters");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_and_times_are_read_as_typed() {
        assert_eq!(["3", "0-7", "8-"].map(parse_ranks), [Ok(3..=3), Ok(0..=7), Ok(8..=Rank::MAX)]);
        assert!(["", "-1", "7-0", "a", "1-2-3"].iter().all(|text| parse_ranks(text).is_err()));
        assert_eq!(["0", "1.000000007", "20us"].map(parse_time), [Ok(0), Ok(1_000_000_007), Ok(20_000)]);
    }
}
