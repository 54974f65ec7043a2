//! The profile for scripts and spreadsheets. Its keys and columns are a contract, described in docs/profile.md.

use finding::Location;
use finding::profile::{CallTime, Profile, Stretch, Waited};
use serde::Serialize;

use crate::printable;

const FORMAT_VERSION: u32 = 1;

pub fn profile_json(profile: &Profile) -> String {
    #[derive(Serialize)]
    struct Versioned<'a> {
        format_version: u32,
        #[serde(flatten)]
        profile: &'a Profile,
    }
    serde_json::to_string_pretty(&Versioned { format_version: FORMAT_VERSION, profile }).expect("its keys are strings")
}

#[derive(Default, Serialize)]
struct Row {
    table: &'static str,
    rank: Option<u32>,
    function: String,
    file: String,
    line: Option<u32>,
    callers: String,
    up_to_bytes: Option<u64>,
    count: Option<u64>,
    bytes: Option<u64>,
    seconds: Option<f64>,
    share: Option<f64>,
    late_sender_seconds: Option<f64>,
    late_receiver_seconds: Option<f64>,
    collective_seconds: Option<f64>,
}

/// A spreadsheet would run a cell that begins like a formula.
fn cell(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

impl Row {
    fn timed(table: &'static str, seconds: f64, share: f64) -> Self {
        Self { table, seconds: Some(seconds), share: Some(share).filter(|share| share.is_finite()), ..Self::default() }
    }

    fn waited(self, Waited { late_sender, late_receiver, collective }: Waited) -> Self {
        let [late_sender_seconds, late_receiver_seconds, collective_seconds] =
            [late_sender, late_receiver, collective].map(Some);
        Self { late_sender_seconds, late_receiver_seconds, collective_seconds, ..self }
    }

    fn at(self, function: &str, path: &[Location]) -> Self {
        let callers: Vec<String> = path.iter().map(crate::text::frames::long_name).collect();
        let (file, line) = path.first().map_or((None, None), |first| (first.file.as_deref(), first.line));
        Self {
            function: cell(function),
            file: cell(file.unwrap_or_default()),
            line,
            callers: cell(&callers.join(" < ")),
            ..self
        }
    }

    fn of_calls(table: &'static str, calls: &CallTime) -> Self {
        let row = Self::timed(table, calls.seconds, calls.share).at(&calls.function, &calls.path).waited(calls.waited);
        Self { count: Some(calls.calls), bytes: Some(calls.bytes), ..row }
    }

    fn of_stretch(tables: [&'static str; 2], stretch: &Stretch, seconds: f64, whole: f64) -> Self {
        let row = Self::timed(tables[usize::from(stretch.in_mpi)], seconds, seconds / whole);
        Self { rank: Some(stretch.rank), ..row.at(&stretch.function, &stretch.path) }
    }
}

pub fn profile_csv(profile: &Profile) -> String {
    let job = Row { count: Some(profile.calls), ..Row::timed("job", profile.mpi_seconds, profile.mpi_share) };
    let ranks = profile.by_rank.iter().map(|rank| Row {
        rank: Some(rank.rank),
        count: Some(rank.calls),
        bytes: Some(rank.bytes_sent),
        ..Row::timed("rank", rank.mpi_seconds, rank.mpi_share).waited(rank.waited)
    });
    let functions = profile.by_function.iter().map(|calls| Row::of_calls("function", calls));
    let sites = profile.by_site.iter().map(|calls| Row::of_calls("site", calls));
    let sizes = profile.message_sizes.iter().map(|class| Row {
        table: "size",
        up_to_bytes: Some(class.up_to_bytes),
        count: Some(class.messages),
        bytes: Some(class.bytes),
        ..Row::default()
    });
    let causes = profile.causes.iter().map(|cause| {
        Row::of_stretch(["cause-before", "cause-in"], &cause.stretch, cause.seconds, profile.total_seconds)
            .waited(cause.caused)
    });
    let path = &profile.critical_path;
    let parts = path
        .parts
        .iter()
        .map(|part| Row::of_stretch(["path-before", "path-in"], &part.stretch, part.seconds, path.seconds));
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [job.waited(profile.waited)]
        .into_iter()
        .chain(ranks)
        .chain(functions)
        .chain(sites)
        .chain(sizes)
        .chain(causes)
        .chain(parts)
    {
        writer.serialize(row).expect("a vector has room");
    }
    String::from_utf8_lossy(&writer.into_inner().expect("a vector has room")).into_owned()
}
