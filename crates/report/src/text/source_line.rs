//! One line of source, made fit to show, and the columns to underline on it.

use std::ops::Range;

use finding::Location;
use unicode_width::UnicodeWidthStr;

use super::printable;

const TAB: &str = "    ";
const MOST_INDENTATION: usize = 8;
const MOST_COLUMNS: usize = 104;
/// What is kept before the call when a long line is cut.
const LEAD_IN_COLUMNS: usize = 24;
const CUT: &str = "...";

pub struct SourceLine<'a> {
    source: &'a str,
    location: &'a Location,
    /// The bytes of `source` that are shown.
    window: Range<usize>,
    /// Indentation, or the mark of a cut.
    prefix: String,
}

impl<'a> SourceLine<'a> {
    /// A line that is too long is cut around its call to `callee`.
    pub fn new(location: &'a Location, callee: &str) -> Option<Self> {
        let source = location.source.as_deref().map(str::trim_end).filter(|source| !source.is_empty())?;
        let indentation = source.len() - source.trim_start().len();
        let prefix = " ".repeat(columns(&source[..indentation]).min(MOST_INDENTATION));
        let mut line = Self { source, location, window: indentation..source.len(), prefix };
        if columns(&source[indentation..]) > MOST_COLUMNS {
            let call = line.call(callee, location.column).unwrap_or(indentation..indentation);
            if columns(&source[indentation..call.end]) > MOST_COLUMNS / 2 {
                let lead_in = fitting_bytes(source[indentation..call.start].chars().rev(), LEAD_IN_COLUMNS);
                line.window.start = call.start - lead_in;
                line.prefix = CUT.to_owned();
            }
            line.window.end = line.window.start + fitting_bytes(source[line.window.start..].chars(), MOST_COLUMNS);
        }
        Some(line)
    }

    pub fn text(&self) -> String {
        self.parts(self.window.clone()).concat()
    }

    /// [`Self::text`] in three parts, of which [`Self::underline`] marks the second.
    pub fn around(&self, callee: &str) -> [String; 3] {
        self.parts(self.marked(callee, self.location.column))
    }

    fn parts(&self, middle: Range<usize>) -> [String; 3] {
        let suffix = if self.window.end < self.source.len() { CUT } else { "" };
        [
            self.prefix.clone() + &shown(&self.source[self.window.start..middle.start]),
            shown(&self.source[middle.clone()]),
            shown(&self.source[middle.end..self.window.end]) + suffix,
        ]
    }

    /// Bytes within the window.
    fn marked(&self, callee: &str, column: Option<u32>) -> Range<usize> {
        let bytes = self.call(callee, column).unwrap_or_else(|| 0..self.statement_end());
        let within = |byte: usize| byte.clamp(self.window.start, self.window.end);
        within(bytes.start)..within(bytes.end)
    }

    /// The columns of [`Self::text`] that hold the call to `callee`, or else the statement. Never empty.
    pub fn underline(&self, callee: &str, column: Option<u32>) -> Range<usize> {
        let bytes = self.marked(callee, column);
        let column = |byte: usize| self.prefix.len() + columns(&self.source[self.window.start..byte]);
        column(bytes.start)..column(bytes.end).max(column(bytes.start) + 1)
    }

    /// Fortran ignores case, and mpi4py spells `MPI_Allreduce` as `comm.allreduce`.
    /// `column` chooses among several calls.
    fn call(&self, callee: &str, column: Option<u32>) -> Option<Range<usize>> {
        let code = self.source[..self.statement_end()].to_ascii_lowercase();
        let callee = callee.to_ascii_lowercase();
        let wanted_start = column.unwrap_or(1).saturating_sub(1) as usize;
        let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
        let find = |name: &str, is_method: bool| {
            code.match_indices(name)
                .map(|(start, name)| start..start + name.len())
                .filter(|found| {
                    !code[..found.start].ends_with(is_in_name) && !code[found.end..].starts_with(is_in_name)
                })
                .filter(|found| !found.is_empty() && (!is_method || code[..found.start].ends_with('.')))
                .min_by_key(|found| found.start.abs_diff(wanted_start))
        };
        find(&callee, false).or_else(|| find(callee.strip_prefix("mpi_")?, true))
    }

    /// Where a trailing comment begins, or the end of the line.
    fn statement_end(&self) -> usize {
        let file = self.location.file.as_deref().unwrap_or_default().to_ascii_lowercase();
        let starts_comment = |rest: &str| match file.rsplit_once('.').map(|(_, extension)| extension) {
            Some("py" | "pyx") => rest.starts_with('#'),
            Some(extension) if extension.starts_with('f') => rest.starts_with('!'),
            _ => {
                rest.starts_with("//")
                    || (rest.starts_with("/*") && rest.find("*/").is_none_or(|at| at + 2 == rest.len()))
            }
        };
        let mut open_quote = None;
        for (at, character) in self.source.char_indices() {
            match open_quote {
                Some(quote) if character == quote => open_quote = None,
                None if matches!(character, '"' | '\'') => open_quote = Some(character),
                None if starts_comment(&self.source[at..]) => return self.source[..at].trim_end().len(),
                _ => {}
            }
        }
        self.source.len()
    }
}

fn shown(source: &str) -> String {
    printable(&source.replace('\t', TAB))
}

fn columns(source: &str) -> usize {
    shown(source).width()
}

/// The length in bytes of as many of `characters` as fit in `room` columns.
fn fitting_bytes(characters: impl Iterator<Item = char>, room: usize) -> usize {
    let mut used = 0;
    let fits = |character: &char| {
        used += columns(character.encode_utf8(&mut [0; 4]));
        used <= room
    };
    characters.take_while(fits).map(char::len_utf8).sum()
}
