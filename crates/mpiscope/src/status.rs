//! `mpiscope status`: on a terminal it refreshes until the run ends, elsewhere it prints once.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use job::{Visit, places};
use record::folder::FolderKind;
use report::Detail;

use crate::output;
use crate::visit::{DetailChoice, RunChoice};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Each refresh asks every rank for its stacks, so a large job is asked less often.
const PAUSE_FACTOR: u32 = 4;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    run: RunChoice,
    /// Print once, even on a terminal
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    detail: DetailChoice,
}

pub fn status(arguments: Arguments) -> Result<()> {
    let (mut visit, detail) = (arguments.run.open_newest()?, arguments.detail.detail());
    let refreshes =
        !arguments.once && io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let (mut drawn, mut cost) = (0, Duration::ZERO);
    while refreshes && is_live(&visit) {
        drawn = redraw(drawn, &view(&visit, detail))?;
        std::thread::sleep(SHORTEST_PAUSE.max(cost * PAUSE_FACTOR));
        let began = Instant::now();
        visit.update();
        cost = began.elapsed();
    }
    if refreshes {
        redraw(drawn, "")?;
    }
    output::print(&view(&visit, detail))
}

fn is_live(visit: &Visit) -> bool {
    visit.is_watched() || !visit.live_jobs().is_empty()
}

fn view(visit: &Visit, detail: Detail) -> String {
    let manifest = visit.folder().manifest.clone().unwrap_or_default();
    let age = Duration::from_secs(record::node::now().saturating_sub(manifest.started) / 1_000_000_000);
    let state = match visit.exit_status() {
        Some(status) => format!("ended with status {status}"),
        None if visit.folder().is_packed() => "packed before its end".into(),
        None if visit.folder().kind() == FolderKind::Submitted => {
            format!("submitted {} ago", humantime::format_duration(age))
        }
        None if visit.is_watched() => format!("running for {}", humantime::format_duration(age)),
        None => "no longer watched".into(),
    };
    let command = finding::printable(&manifest.command.join(" "));
    let mut text = format!("{}: {state}: {command}\n", places::for_shell(&visit.folder().path));
    let jobs = visit.live_jobs();
    for job in &jobs {
        let report = visit.live_report(job);
        let extent = if report.without_mpi { String::new() } else { format!(", {}", finding::extent([&report])) };
        text += &format!("\njob {}: {}{extent}\n{}", job.number, job.program, report::job_text(&report, detail));
    }
    if !is_live(visit) {
        text += &format!("\n{}", report::text(&visit.report(), detail));
    } else if jobs.is_empty() {
        let job = if visit.seeks_races() { "program with threads or MPI" } else { "MPI job" };
        text += &format!("no {job} is running at the moment\n");
    }
    text
}

/// Replaces the last `drawn` lines, and returns how many it has drawn. Lines neither wrap nor
/// outnumber the screen's, since the cursor could not get back to the first. Each write leaves the
/// terminal as it found it, so Ctrl-C needs no handler.
fn redraw(drawn: usize, text: &str) -> io::Result<usize> {
    let colours = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let text = if colours { text.to_owned() } else { anstream::adapter::strip_str(text).to_string() };
    let lines: Vec<String> = text.lines().take(screen_rows() - 1).map(|line| format!("{line}\n")).collect();
    let up = if drawn > 0 { format!("\x1b[{drawn}F") } else { String::new() };
    let mut out = io::stdout().lock();
    out.write_all(format!("{up}\x1b[J\x1b[?7l{}\x1b[?7h\x1b[0m", lines.concat()).as_bytes())?;
    out.flush().map(|()| lines.len())
}

fn screen_rows() -> usize {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: this request writes one `winsize`.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    if size.ws_row == 0 { 24 } else { size.ws_row.into() }
}
