//! The things most worth fixing.

use std::collections::BTreeMap;

use finding::profile::{Advice, CallTime, Profile, call_name, starts_or_ends_mpi};
use finding::{Ranks, byte_size, counted, percent, time_span};

use super::{Lost, Sums, seconds, share, waited};
use crate::{Code, Rank};

const PIECES: usize = 3;
/// Of all ranks' time. Below this, tuning the computing itself comes first.
const WORTHWHILE: f64 = 0.01;
/// A call that moves less costs about the same as an empty one.
const SMALL_BYTES: u64 = 4 << 10;

pub(super) fn advise(sums: &Sums, profile: &Profile) -> Vec<Advice> {
    let mut by_code = BTreeMap::<Code, Vec<(Rank, &Lost)>>::new();
    sums.waits.by_cause.iter().for_each(|(&(rank, code), lost)| by_code.entry(code).or_default().push((rank, lost)));
    by_code.retain(|code, _| !matches!(*code, Code::In(site) if starts_or_ends_mpi(sums.trace.function(site))));
    let sites = profile.by_site.iter().filter(|site| !starts_or_ends_mpi(&site.function));
    let delays = by_code.iter().map(|(&code, ranks)| delay(sums, profile, code, ranks));
    let mut advice: Vec<Advice> = delays.chain(sites.map(|site| cost(profile, site))).collect();
    advice.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let worthwhile = advice.partition_point(|advice| advice.seconds > WORTHWHILE * profile.total_seconds);
    let is_told = |spot: &Advice| advice[..worthwhile].iter().any(|told| told.location == spot.location);
    let spots: Vec<Advice> = hot_spots(sums, profile).into_iter().filter(|spot| !is_told(spot)).collect();
    advice.splice(worthwhile..worthwhile, spots);
    advice
        .into_iter()
        .filter(|advice| advice.seconds > WORTHWHILE / 10.0 * profile.total_seconds)
        .take(PIECES)
        .collect()
}

fn stake(profile: &Profile, seconds: f64) -> String {
    format!("{} ({})", time_span(seconds), percent(share(seconds, profile.total_seconds)))
}

/// Code that makes others wait.
fn delay(sums: &Sums, profile: &Profile, code: Code, charged: &[(Rank, &Lost)]) -> Advice {
    let lost = |lost: &Lost| lost.iter().sum::<u64>();
    let most = charged.iter().map(|(_, own)| lost(own)).max().unwrap_or(0);
    let ranks: Ranks = charged.iter().filter(|(_, own)| lost(own) >= most / 3).map(|&(rank, _)| rank).collect();
    let (stretch, caused) = (sums.stretch(ranks[0], code), waited(charged.iter().map(|&(_, lost)| lost)));
    let takes_turns = ranks.len() > 1 && 2 * ranks.len() > profile.by_rank.len();
    let who = if takes_turns { "ranks, in turn,".into() } else { ranks.to_string() };
    let remedy = match code {
        Code::In(_) => "see in `mpiscope view` whether it moves much data, or waits for a rank that is outside MPI",
        _ if caused.late_receiver > caused.total() / 2.0 => {
            "senders wait for the receive: post it with MPI_Irecv before this work, or let them go on with MPI_Isend"
        }
        _ if takes_turns => "the work varies or is done in sequence: even it out, or overlap it with nonblocking calls",
        _ => "spread this work evenly over the ranks, or send before doing it",
    };
    let (verb, stake) = (ranks.verb("is", "are"), stake(profile, caused.total()));
    // Not all waiting is recognised, so time in MPI may be another rank's doing.
    let how = if stretch.in_mpi { "held up" } else { "slow" };
    let problem = format!("{who} {verb} {how} {stretch}: others wait {stake}");
    Advice { location: stretch.path.into_iter().next(), ranks, seconds: caused.total(), problem, remedy: remedy.into() }
}

/// A site's time apart from waiting.
fn cost(profile: &Profile, site: &CallTime) -> Advice {
    let seconds = (site.share * profile.total_seconds - site.waited.total()).max(0.0);
    let (function, each) = (site.function.as_str(), site.bytes / site.calls.max(1));
    let is_collective =
        site.waited.collective > 0.0 || ["reduce", "Barrier"].iter().any(|part| function.contains(part));
    let remedy = match () {
        () if site.unfinished > 0 => "a call here never returned: `mpiscope report` tells why",
        () if function.starts_with("MPI_File_") => "write and read in fewer, larger, collective calls",
        () if 2 * site.failed_polls > site.calls => {
            "most are polls that find nothing: poll less often, or wait instead"
        }
        () if each > SMALL_BYTES => "move less data, or overlap it with computing",
        () if seconds > 1e-3 * site.calls as f64 => {
            "it is slow for so little data: check that each rank has a core, and that its partner is inside MPI"
        }
        () if is_collective => "call it less often, combine several values in one call, or use its nonblocking form",
        () if site.bytes > 0 => "combine small messages into fewer large ones",
        () => "call it less often",
    };
    let size = if each > 0 { format!(" of {}", byte_size(each)) } else { String::new() };
    let (name, stake, calls) = (call_name(function, &site.path), stake(profile, seconds), counted(site.calls, "call"));
    let problem = format!("{name} takes {stake} in {calls}{size}, apart from known waits");
    Advice { ranks: Ranks::default(), location: site.path.first().cloned(), seconds, problem, remedy: remedy.into() }
}

/// The computing that the critical path spends most of its time in.
fn hot_spots(sums: &Sums, profile: &Profile) -> Vec<Advice> {
    let mut by_code = BTreeMap::<Code, (u64, Vec<Rank>)>::new();
    for (&(rank, code), time) in sums.on_path.iter().filter(|((_, code), _)| matches!(code, Code::Before(_))) {
        let (sum, ranks) = by_code.entry(code).or_default();
        *sum += time;
        ranks.push(rank);
    }
    let mut spots: Vec<_> = by_code.into_iter().collect();
    spots.sort_by_key(|(_, (time, _))| std::cmp::Reverse(*time));
    let hot_spot = |(code, (time, ranks)): (Code, (u64, Vec<Rank>))| {
        let (stretch, part) = (sums.stretch(ranks[0], code), share(seconds(time), profile.critical_path.seconds));
        (part > WORTHWHILE).then(|| Advice {
            problem: format!("{} of the critical path is computing {stretch}", percent(part)),
            remedy: "time saved here shortens the run: look at it with a CPU profiler, such as perf".into(),
            ranks: ranks.into_iter().collect(),
            location: stretch.path.into_iter().next(),
            seconds: part * profile.total_seconds,
        })
    };
    spots.into_iter().take(PIECES).filter_map(hot_spot).collect()
}
