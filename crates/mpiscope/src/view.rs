//! `mpiscope view`.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use job::Visit;
use timeline::Trace;
use viewer::{Cache, Run, Server};

use crate::traced::TraceChoice;
use crate::{Usage, output};

const CACHE_BYTES: u64 = 4 << 30;
/// A browser has read the file that leads it to the page by then.
const BROWSER_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Args)]
#[group(id = "view")]
pub struct Arguments {
    #[command(flatten)]
    trace: TraceChoice,
    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the page's address
    #[arg(long)]
    no_browser: bool,
}

type Errand = Box<dyn FnOnce(&mut Visit) + Send>;

/// A visit cannot leave its thread, so the server's threads send it errands.
struct VisitedJob {
    errands: Sender<Errand>,
    number: usize,
}

impl VisitedJob {
    fn with_visit<T: Send + 'static>(&self, errand: impl FnOnce(&mut Visit) -> T + Send + 'static) -> Option<T> {
        let (reply, answer) = channel();
        self.errands.send(Box::new(move |visit| drop(reply.send(errand(visit))))).ok()?;
        answer.recv().ok()
    }
}

impl Run for VisitedJob {
    fn open_unaligned(&self) -> Result<Trace> {
        let number = self.number;
        let reopen = move |visit: &mut Visit| {
            visit.update();
            visit.trace(number)
        };
        self.with_visit(reopen).context("the run is closed")?
    }

    fn source(&self, file: &str) -> Option<String> {
        let file = file.to_owned();
        self.with_visit(move |visit| visit.source(&file))?
    }
}

pub fn view(arguments: Arguments) -> Result<()> {
    let visit = arguments.trace.open_run()?;
    let (errands, queue) = channel();
    let (mut visit, serving) = if visit.seeks_races() {
        let server = bind(&arguments)?;
        announce(&server, &arguments, "the run's problems")?;
        let job = VisitedJob { errands, number: 0 };
        (visit, std::thread::spawn(move || server.serve_page(move || job.with_visit(problems_page))))
    } else {
        let (visit, number) = arguments.trace.choose_in(visit)?;
        let (server, trace) = (bind(&arguments)?, visit.trace(number)?);
        announce(&server, &arguments, &trace.report.program)?;
        let cache = Cache { folder: job::places::view_cache().ok(), most_bytes: CACHE_BYTES };
        (visit, std::thread::spawn(move || server.serve(VisitedJob { errands, number }, trace, cache)))
    };
    queue.into_iter().for_each(|errand| errand(&mut visit));
    match serving.join().ok().context("the server has failed")?.context("cannot serve")? {}
}

/// A run of `races` has no trace.
fn problems_page(visit: &mut Visit) -> String {
    visit.update();
    report::html_with_sources(&visit.report(), &crate::format::rules(), &visit.sources())
}

fn bind(arguments: &Arguments) -> Result<Server> {
    let port = arguments.port.unwrap_or(0);
    Ok(Server::bind(port).map_err(|error| Usage(format!("cannot listen on port {port}: {error}")))?)
}

fn announce(server: &Server, arguments: &Arguments, subject: &str) -> Result<()> {
    let (port, host) = (server.port, std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default());
    let user = std::env::var("USER").map_or(String::new(), |user| format!("{user}@"));
    output::notice(&format!("showing {subject} at this address, until Ctrl-C:"));
    output::print(&server.url())?;
    output::notice(&format!("on another machine, first run: ssh -CNL {port}:127.0.0.1:{port} {user}{}", host.trim()));
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !arguments.no_browser && (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) && !is_set("SSH_CONNECTION") {
        let url = server.url();
        std::thread::spawn(move || open_browser(&url));
    }
    Ok(())
}

/// Every user can read a command line, so the address goes in a private file that leads to it.
fn open_browser(url: &str) -> io::Result<()> {
    let mut file = tempfile::Builder::new().prefix("mpiscope-view-").suffix(".html").tempfile()?;
    writeln!(file, r#"<!doctype html><meta http-equiv="refresh" content="0; url={url}"><a href="{url}">mpiscope</a>"#)?;
    let mut opener = Command::new("xdg-open");
    let mut opener =
        opener.arg(file.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    std::thread::sleep(BROWSER_PATIENCE);
    drop(file);
    opener.wait().map(drop)
}
