//! What lets a service know a finding again after the code has moved, or the job has run on other ranks.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use finding::Location;
use twox_hash::XxHash64;

use super::Alert;
use super::root::SourceRoot;

/// Changing what goes into a fingerprint takes a new version.
pub const KEY: &str = "mpiscope/v1";

/// One for each alert. Lines that read the same within a function are numbered from the top.
pub fn of(alerts: &[Alert], root: &SourceRoot) -> Vec<String> {
    let keys: Vec<(u64, Option<u32>)> =
        alerts.iter().map(|alert| (hash(alert, root), alert.anchor.and_then(|anchor| anchor.line))).collect();
    let mut lines: HashMap<u64, BTreeSet<Option<u32>>> = HashMap::new();
    for &(hash, line) in &keys {
        lines.entry(hash).or_default().insert(line);
    }
    keys.iter().map(|(hash, line)| format!("{hash:016x}:{}", lines[hash].range(..=line).count())).collect()
}

fn hash(alert: &Alert, root: &SourceRoot) -> u64 {
    let unknown = Location::default();
    let anchor = alert.anchor.unwrap_or(&unknown);
    let file = match (root.below(anchor), &anchor.file) {
        (Some(path), _) => path.to_string_lossy().into_owned(),
        (None, Some(file)) => Path::new(file).file_name().unwrap_or_default().to_string_lossy().into_owned(),
        (None, None) => anchor.module.as_deref().unwrap_or(alert.program).to_owned(),
    };
    let code: String = anchor.source.iter().flat_map(|source| source.split_whitespace()).collect();
    let callee = alert.finding.places.first().map_or("", |place| &place.callee);
    let parts = [&alert.finding.code, &file, anchor.function.as_deref().unwrap_or_default(), callee, &code];
    // One line may race with several others.
    let is_pair = ["data-race", "buffer-race"].contains(&alert.finding.code.as_str());
    let other = alert.finding.places.get(1).filter(|_| is_pair).and_then(|place| place.path.first()?.source.as_ref());
    let other: String = other.iter().flat_map(|source| source.split_whitespace()).collect();
    XxHash64::oneshot(0, (parts.join("\0") + &other).as_bytes())
}
