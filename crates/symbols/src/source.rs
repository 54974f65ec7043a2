//! The text of source lines.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use finding::Location;

use crate::elf::{modified, open_regular};
use crate::outline::Outline;

const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 400;

/// Each file is read once, so that all its lines come from one version.
#[derive(Default)]
pub struct Sources {
    files: HashMap<String, Option<Source>>,
    outlines: HashMap<String, Arc<Outline>>,
    is_closed: bool,
}

pub struct Source {
    pub text: String,
    pub modified: u64,
}

/// The file's text, if it still has the lines that were quoted from it and is no newer than `used`.
pub fn unchanged_source(file: &str, mentions: &[Location], used: u64) -> Option<String> {
    let mut sources = Sources::default();
    // A file that was newer than its program, or missing, has never been quoted.
    let mut quotes = mentions.iter().filter(|location| location.source.is_some()).peekable();
    quotes.peek()?;
    let is_unchanged = quotes.all(|location| sources.line(location, Some(used)) == location.source);
    Some(sources.files.remove(file).filter(|_| is_unchanged)??.text)
}

impl Sources {
    pub fn none() -> Self {
        Self { is_closed: true, ..Self::default() }
    }

    pub fn opens_files(&self) -> bool {
        !self.is_closed
    }

    /// `None` if the file is newer than `built`, as its lines may have moved.
    pub fn line(&mut self, location: &Location, built: Option<u64>) -> Option<String> {
        let (file, index) = (location.file.as_ref().filter(|_| self.opens_files())?, location.line?.checked_sub(1)?);
        let source = self.files.entry(file.clone()).or_insert_with(|| read(Path::new(file))).as_ref()?;
        if built.is_some_and(|built| source.modified > built) {
            return None;
        }
        let line = source.text.trim_start_matches('\u{feff}').lines().nth(index as usize)?.trim_end();
        let printable = |character: char| if character.is_control() && character != '\t' { ' ' } else { character };
        Some(line.chars().take(LONGEST_LINE).map(printable).collect())
    }

    /// Of a file from which a line has been read.
    pub fn outline(&mut self, file: &str) -> Option<Arc<Outline>> {
        let text = &self.files.get(file)?.as_ref()?.text;
        Some(self.outlines.entry(file.to_owned()).or_insert_with(|| Arc::new(Outline::of(file, text))).clone())
    }

    /// Compilers give a call the line on which it begins or the one on which it ends. Comments are left out.
    pub fn statement(&self, location: &Location) -> Option<String> {
        let (file, index) = (location.file.as_ref()?, location.line?.checked_sub(1)? as usize);
        let comment = if is_fortran(file) { "!" } else { "//" };
        let text = self.files.get(file)?.as_ref()?.text.lines();
        let lines: Vec<&str> = text.map(|line| line.split(comment).next().unwrap_or_default().trim_end()).collect();
        let is_fixed_form = ["f", "for", "f77"].contains(&extension(file).as_str());
        let continues = |index: usize| {
            let marked = |line: &str| line.strip_prefix("     ").is_some_and(|rest| !rest.starts_with([' ', '0']));
            lines[index - 1].ends_with(['&', ',', '(']) || is_fixed_form && marked(lines[index])
        };
        lines.get(index)?;
        let first = (1..=index).rfind(|&index| !continues(index)).unwrap_or(0);
        let end = (index + 1..lines.len()).find(|&index| !continues(index)).unwrap_or(lines.len());
        Some(lines[first..end].join(" "))
    }
}

fn extension(file: &str) -> String {
    file.rsplit('.').next().unwrap_or_default().to_ascii_lowercase()
}

pub fn is_fortran(file: &str) -> bool {
    extension(file).starts_with('f')
}

pub fn read(path: &Path) -> Option<Source> {
    // A relative path counts from a folder that is not known.
    let (file, metadata) = path.is_absolute().then(|| open_regular(path))??;
    let mut bytes = Vec::new();
    (metadata.len() <= LARGEST_FILE).then(|| file.take(metadata.len()).read_to_end(&mut bytes).ok())??;
    Some(Source { text: String::from_utf8_lossy(&bytes).into_owned(), modified: modified(&metadata) })
}
