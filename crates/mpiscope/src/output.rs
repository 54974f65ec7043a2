//! Writing to the user. Styles are dropped where the stream is no terminal.

use std::io::{self, Write};

use anstream::AutoStream;
use anstream::stream::RawStream;
use anyhow::{Context, Result};
use finding::JobReport;

/// Text goes out in one write, so that the job's own output does not land in the middle of it.
fn write_whole(mut stream: impl RawStream, text: &str) -> io::Result<()> {
    let mut styled = AutoStream::new(Vec::new(), AutoStream::choice(&stream));
    styled.write_all(text.as_bytes())?;
    if !text.ends_with('\n') {
        styled.write_all(b"\n")?;
    }
    stream.write_all(&styled.into_inner())?;
    stream.flush()
}

/// To standard output. A reader that has seen enough and left is no error.
pub fn print(text: &str) -> Result<()> {
    match write_whole(io::stdout().lock(), text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn notice(line: &str) {
    let _ = write_whole(io::stderr().lock(), &format!("mpiscope: {line}"));
}

pub fn report_to_stderr(report: &JobReport) {
    let _ = write_whole(io::stderr().lock(), &format!("\n{}", report::job_text(report, report::Detail::Brief)));
}
