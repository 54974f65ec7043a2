//! `mpiscope trace`.

use bytesize::ByteSize;
use clap::Args;
use job::Task;

#[derive(Args)]
#[group(id = "trace_flags")]
pub struct Flags {
    /// The most that the trace may take on disk, such as 500MB or 20GiB [default: 8GiB, or a quarter of the free space]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_size: Option<u64>,
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    match text.parse::<ByteSize>().map(|size| size.as_u64()) {
        Ok(..10_000) => Err("it must be at least 10kB"),
        parsed => parsed.map_err(|_| "write it like 500MB or 20GiB"),
    }
}

impl Flags {
    pub fn task(&self) -> Task {
        Task::Trace { max_size: self.max_size }
    }
}
