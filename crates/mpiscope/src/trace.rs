//! `mpiscope trace`.

use std::process::ExitCode;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use job::Task;

use crate::run;

#[derive(Args)]
#[group(id = "trace")]
pub struct Arguments {
    /// The most that the trace may take on disk, such as 500MB or 20GiB [default: 8GiB, or a quarter of the free space]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
    #[command(flatten)]
    run: run::Arguments,
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    match text.parse::<ByteSize>().map(|size| size.as_u64()) {
        Ok(..10_000) => Err("it must be at least 10kB"),
        parsed => parsed.map_err(|_| "write it like 500MB or 20GiB"),
    }
}

pub fn trace(arguments: Arguments) -> Result<ExitCode> {
    run::run(arguments.run, Task::Trace { max_size: arguments.max_size })
}
