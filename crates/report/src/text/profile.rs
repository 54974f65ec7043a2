//! The profile on one screen.

use finding::profile::{CallTime, Profile, RankTime, call_name, starts_or_ends_mpi};
use finding::{byte_size, counted, grouped, percent, time_span};

use super::page::{BOLD, FAINT, Limits, PLAIN, Page, SCREEN_COLUMNS, SCREEN_ROWS};
use super::{Detail, frames};

const MOST_ROWS: usize = 6;
/// Of the columns of numbers, which come before the one of names.
const WIDTHS: [usize; 5] = [7, 10, 10, 15, 11];

pub fn profile_text(profile: &Profile, detail: Detail) -> String {
    let with_rows = |rows: usize| {
        let mut page = Page::new(if detail == Detail::Full { Limits::NONE } else { Limits::BRIEF[0] });
        write(&mut page, profile, rows);
        page
    };
    let fitting =
        || (2..=MOST_ROWS).rev().map(with_rows).find(|page| page.rows <= SCREEN_ROWS).unwrap_or_else(|| with_rows(1));
    if detail == Detail::Full { with_rows(usize::MAX) } else { fitting() }.text
}

fn write(page: &mut Page, profile: &Profile, rows: usize) {
    let Profile { program, library, imbalance, waited, critical_path: path, .. } = profile;
    let of_all = |seconds: f64| percent(seconds / profile.total_seconds);
    let (ranks, calls) = (counted(profile.ranks.into(), "rank"), counted(profile.calls, "MPI call"));
    let library = if library.is_empty() { String::new() } else { format!(", {library}") };
    let ran = format!(" ({ranks}{library}) made {calls} in {}: ", time_span(profile.seconds));
    let shares = format!("{} in MPI, {} waiting", percent(profile.mpi_share), of_all(waited.total()));
    page.line(&[(BOLD, program), (PLAIN, &ran), (BOLD, &shares)]);
    profile.notices.iter().for_each(|notice| page.line(&[(BOLD, "note: "), (PLAIN, notice)]));

    write_ranks(page, &profile.by_rank, rows);
    write_calls(page, "function", &profile.by_function, rows);
    write_calls(page, "call site", &profile.by_site, rows);
    page.line(&[]);
    page.line(&[(BOLD, "messages: "), (PLAIN, &sizes(profile))]);
    let (most, mean) = (imbalance.compute_seconds, imbalance.mean_compute_seconds);
    let uneven = format!(
        "rank {} computes for {}, {} above the mean",
        imbalance.rank,
        time_span(most),
        percent(most / mean - 1.0)
    );
    page.line(&[(BOLD, "imbalance: "), (PLAIN, &uneven)]);

    let [senders, receivers, collectives] =
        [waited.late_sender, waited.late_receiver, waited.collective].map(time_span);
    let kinds = format!("{senders} for late senders, {receivers} for late receivers, {collectives} in collectives");
    page.line(&[
        (BOLD, "waiting: "),
        (PLAIN, &kinds),
        (PLAIN, if profile.causes.is_empty() { "" } else { "; caused by" }),
    ]);
    let fewer = if page.is_full_report() { rows } else { rows.div_ceil(2) + 1 };
    for cause in profile.causes.iter().take(fewer) {
        row(
            page,
            PLAIN,
            &[of_all(cause.seconds), time_span(cause.seconds)],
            &format!("rank {} {}", cause.stretch.rank, cause.stretch),
        );
    }
    let length = format!("{}, {} of it in MPI", time_span(path.seconds), percent(path.mpi_seconds / path.seconds));
    page.line(&[(BOLD, "critical path: "), (PLAIN, &length)]);
    for part in path.parts.iter().take(fewer - 1) {
        let cells = [percent(part.seconds / path.seconds), time_span(part.seconds)];
        row(page, PLAIN, &cells, &format!("rank {} {}", part.stretch.rank, part.stretch));
    }
    if !profile.advice.is_empty() {
        page.line(&[]);
        page.line(&[(BOLD, "most worth fixing:")]);
    }
    for (number, advice) in (1..).zip(&profile.advice) {
        page.line(&[(BOLD, &format!("{number}. ")), (PLAIN, &advice.problem)]);
        page.line(&[(PLAIN, "   "), (FAINT, &advice.remedy)]);
    }
}

fn row(page: &mut Page, style: anstyle::Style, cells: &[String], name: &str) {
    let numbers: String = cells.iter().zip(WIDTHS).map(|(cell, width)| format!(" {cell:>0$}", width - 1)).collect();
    let room = if page.is_full_report() { usize::MAX } else { SCREEN_COLUMNS.saturating_sub(numbers.len() + 2) };
    let name = match name.chars().nth(room) {
        Some(_) => name.chars().take(room - 3).chain("...".chars()).collect(),
        None => name.to_owned(),
    };
    page.line(&[(style, &numbers), (style, "  "), (style, &name)]);
}

/// Of many ranks, those with the least and the most time in MPI.
fn write_ranks(page: &mut Page, all: &[RankTime], rows: usize) {
    let mut shown: Vec<&RankTime> = all.iter().collect();
    if all.len() > rows.max(2) {
        shown.sort_by(|a, b| a.mpi_share.total_cmp(&b.mpi_share));
        shown.drain(rows.div_ceil(2)..all.len() - (rows / 2).max(1));
    }
    let title = if shown.len() < all.len() { "the ranks with the least and the most time in MPI" } else { "rank" };
    page.line(&[]);
    row(page, BOLD, &["in MPI", "time", "waiting", "others wait", "sent"].map(String::from), title);
    let has_hosts = all.iter().any(|rank| rank.host != all[0].host);
    for rank in shown {
        let [time, waited, caused] = [rank.mpi_seconds, rank.waited.total(), rank.caused.total()].map(time_span);
        let name =
            if has_hosts { format!("rank {} on {}", rank.rank, rank.host) } else { format!("rank {}", rank.rank) };
        row(page, PLAIN, &[percent(rank.mpi_share), time, waited, caused, byte_size(rank.bytes_sent)], &name);
    }
}

fn write_calls(page: &mut Page, title: &str, all: &[CallTime], rows: usize) {
    row(page, BOLD, &["share", "time", "waiting", "calls", "data"].map(String::from), title);
    let is_full = page.is_full_report();
    let is_shown = |calls: &&CallTime| is_full || !starts_or_ends_mpi(&calls.function);
    for calls in all.iter().filter(is_shown).take(rows) {
        let mut name = call_name(&calls.function, &calls.path);
        if let Some(callers @ [_, ..]) = calls.path.get(1..) {
            name = format!("{name} < {}", frames::chain(page, callers, WIDTHS.iter().sum::<usize>() + 5 + name.len()));
        }
        let data = if calls.bytes > 0 { byte_size(calls.bytes) } else { String::new() };
        let [time, waited] = [calls.seconds, calls.waited.total()].map(time_span);
        row(page, PLAIN, &[percent(calls.share), time, waited, grouped(calls.calls), data], &name);
    }
}

fn sizes(profile: &Profile) -> String {
    let classes = &profile.message_sizes;
    let messages: u64 = classes.iter().map(|class| class.messages).sum();
    let bytes = classes.iter().map(|class| class.bytes).fold(0, u64::saturating_add);
    // Each group spans a factor of 16: up to 64 bytes, up to 1 KiB, and so on.
    let limit = |up_to: u64| (0..15).map(|step| 64 << (4 * step)).find(|&limit| limit >= up_to).unwrap_or(u64::MAX);
    let group = |classes: &[finding::profile::SizeClass]| {
        let (count, largest) =
            classes.iter().fold((0, 0), |(count, _), class| (count + class.messages, class.up_to_bytes));
        format!("{} up to {}", percent(count as f64 / messages as f64), byte_size(largest))
    };
    let groups: Vec<String> =
        classes.chunk_by(|a, b| limit(a.up_to_bytes) == limit(b.up_to_bytes)).map(group).collect();
    if messages == 0 {
        "none".into()
    } else {
        format!("{} with {}; {}", grouped(messages), byte_size(bytes), groups.join(", "))
    }
}
