//! Inspector's result folders: `r000ti3`, `r001ti3` and so on.

use std::fs;
use std::path::{Path, PathBuf};

pub const DEFAULT: &str = "r@@@{at}";
const ANALYSIS: &str = "{at}";

/// A name in which a run of `@` stands for a counter of at least that many digits.
struct Pattern<'a> {
    folder: &'a Path,
    before: &'a str,
    digits: usize,
    after: &'a str,
}

impl<'a> Pattern<'a> {
    fn of(path: &'a Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let (before, rest) = name.split_at(name.find('@')?);
        let after = rest.trim_start_matches('@');
        Some(Self { folder: path.parent()?, before, digits: rest.len() - after.len(), after })
    }

    /// One counter serves all analyses.
    fn number_in(&self, name: &str) -> Option<u32> {
        let around = |analysis| {
            let (before, after) = (self.before.replace(ANALYSIS, analysis), self.after.replace(ANALYSIS, analysis));
            name.strip_prefix(&before)?.strip_suffix(&after)?.parse().ok()
        };
        super::THREADING.into_iter().chain(super::MEMORY).find_map(around)
    }

    fn highest(&self) -> Option<(u32, PathBuf)> {
        let entries = fs::read_dir(Path::new(".").join(self.folder)).ok()?.flatten();
        let numbered = |entry: fs::DirEntry| {
            Some((self.number_in(entry.file_name().to_str()?)?, self.folder.join(entry.file_name())))
        };
        entries.filter_map(numbered).max()
    }
}

fn with_analysis(path: &Path, analysis: &str) -> PathBuf {
    path.to_str().map_or(path.into(), |text| text.replace(ANALYSIS, analysis).into())
}

/// The folder for a new result.
pub fn next(path: &Path, analysis: &str) -> PathBuf {
    let highest = Pattern::of(path).and_then(|pattern| pattern.highest());
    numbered(path, analysis, highest.map_or(0, |(highest, _)| highest.saturating_add(1)))
}

pub fn numbered(path: &Path, analysis: &str, number: u32) -> PathBuf {
    let Some(Pattern { folder, before, digits, after }) = Pattern::of(path) else {
        return with_analysis(path, analysis);
    };
    with_analysis(&folder.join(format!("{before}{number:0digits$}{after}")), analysis)
}

/// The result that a path stands for: with a counter, the latest.
pub fn latest(path: &Path) -> Option<PathBuf> {
    Pattern::of(path).map_or(Some(path.into()), |pattern| Some(pattern.highest()?.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_counter_serves_all_analyses() {
        let folder = tempfile::tempdir().unwrap();
        let (pattern, at) = (folder.path().join(DEFAULT), |name| folder.path().join(name));
        assert_eq!((next(&pattern, "ti3"), latest(&pattern)), (at("r000ti3"), None));
        ["r000ti3", "r009mi1", "r500.txt"].iter().for_each(|name| fs::create_dir(at(name)).unwrap());
        assert_eq!((next(&pattern, "ti2"), latest(&pattern)), (at("r010ti2"), Some(at("r009mi1"))));
        assert_eq!(next(&at("{at}-@@"), "ti1"), at("ti1-00"));
    }
}
