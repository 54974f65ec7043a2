//! The lines around a place, from whole source files.

use std::collections::HashMap;

use finding::Location;
use maud::{Markup, html};

use super::Text;
use crate::text::source_line::SourceLine;

/// Files' texts, by their [`Location::file`].
pub type Sources = HashMap<String, String>;

const LINES_BEFORE: u32 = 6;
const LINES_AFTER: u32 = 3;

/// `None` if the file is not at hand. `marked` is underlined where the line has it; else the whole line is.
pub fn excerpt(sources: &Sources, location: &Location, marked: &str) -> Option<Markup> {
    let (text, own) = (sources.get(location.file.as_ref()?)?, location.line?);
    let first = own.saturating_sub(LINES_BEFORE).max(1);
    let lines = (first..=own.saturating_add(LINES_AFTER)).zip(text.lines().skip(first as usize - 1));
    let width = own.saturating_add(LINES_AFTER).to_string().len();
    Some(html! {
        pre.excerpt {
            @for (number, line) in lines {
                @let line = line.replace('\t', "    ");
                div.here[number == own] {
                    span.number { (format!("{number:width$}")) }
                    @match SourceLine::new(location, marked).filter(|_| number == own) {
                        Some(source) => {
                            @let [before, call, after] = source.around(marked);
                            (&line[..line.len() - line.trim_start().len()]) (before.trim_start()) mark { (call) } (after)
                        }
                        None => (Text(&line)),
                    }
                }
            }
        }
    })
}
