//! The text being written, and how much may go on it. Every character passes [`printable`] here.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use finding::printable;
use unicode_width::UnicodeWidthStr;

pub const SCREEN_ROWS: usize = 40;
pub const SCREEN_COLUMNS: usize = 120;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const MARGIN: Style = AnsiColor::BrightBlue.on_default().bold();

/// The most that is shown of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub findings: usize,
    /// Of the first finding. Later ones get half.
    pub places: usize,
    pub notes: usize,
    pub groups: usize,
    /// Groups whose pending operations and recent calls are listed.
    pub detailed_groups: usize,
    /// Lines in each of those lists.
    pub events: usize,
    pub stacks: usize,
}

impl Limits {
    const ALL: usize = usize::MAX;
    pub const NONE: Self = Self {
        findings: Self::ALL,
        places: Self::ALL,
        notes: Self::ALL,
        groups: Self::ALL,
        detailed_groups: Self::ALL,
        events: Self::ALL,
        stacks: Self::ALL,
    };
    /// From generous to tight. History gives way first, the first finding's evidence last.
    pub const BRIEF: &[Self] = &[
        Self { findings: 4, places: 6, notes: 8, groups: 8, detailed_groups: 2, events: 4, stacks: 4 },
        Self { findings: 4, places: 6, notes: 8, groups: 6, detailed_groups: 1, events: 3, stacks: 3 },
        Self { findings: 3, places: 6, notes: 6, groups: 4, detailed_groups: 0, events: 0, stacks: 2 },
        Self { findings: 2, places: 4, notes: 5, groups: 4, detailed_groups: 0, events: 0, stacks: 2 },
        Self { findings: 1, places: 4, notes: 4, groups: 3, detailed_groups: 0, events: 0, stacks: 1 },
        Self { findings: 1, places: 2, notes: 2, groups: 2, detailed_groups: 0, events: 0, stacks: 1 },
    ];
}

pub struct Page {
    pub limits: Limits,
    pub text: String,
    /// On a terminal that wraps long lines.
    pub rows: usize,
    omits_something: bool,
}

impl Page {
    pub fn new(limits: Limits) -> Self {
        Self { limits, text: String::new(), rows: 0, omits_something: false }
    }

    pub fn is_full_report(&self) -> bool {
        self.limits == Limits::NONE
    }

    pub fn line(&mut self, parts: &[(Style, &str)]) {
        let mut columns = 0;
        for (style, part) in parts.iter().filter(|(_, part)| !part.is_empty()) {
            let part = printable(part);
            columns += part.width();
            let _ = write!(self.text, "{style}{part}{style:#}");
        }
        self.text.push('\n');
        self.rows += columns.div_ceil(SCREEN_COLUMNS).max(1);
    }

    /// Splits into what is shown and what is left to the full report.
    pub fn split<'a, T>(&mut self, items: &'a [T], limit: usize) -> (&'a [T], &'a [T]) {
        self.omits_something |= items.len() > limit;
        items.split_at(limit.min(items.len()))
    }

    pub fn omit(&mut self) {
        self.omits_something = true;
    }

    pub fn point_to_full_report(&mut self) {
        if self.omits_something {
            self.line(&[(FAINT, "`mpiscope report --full` shows more")]);
        }
    }
}
