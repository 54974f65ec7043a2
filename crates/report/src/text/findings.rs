//! Findings, laid out as a compiler's diagnostics are.

use anstyle::{AnsiColor, Style};
use finding::{Finding, Location, Place, Ranks, Severity, counted};
use unicode_width::UnicodeWidthStr;

use super::frames;
use super::page::{BOLD, FAINT, MARGIN, PLAIN, Page, SCREEN_COLUMNS};
use super::source_line::SourceLine;

pub fn write(page: &mut Page, findings: &[Finding]) {
    let folds = !page.is_full_report();
    let groups = grouped(&by_importance(findings), |finding| raced_variable(finding).filter(|_| folds));
    let (shown, hidden) = page.split(&groups, page.limits.findings);
    for (index, group) in shown.iter().enumerate() {
        let mut diagnostic = Diagnostic::new(page, group[0]);
        diagnostic.write(if index == 0 { 1 } else { 2 });
        if let Some((name, ..)) = raced_variable(group[0]).filter(|_| group.len() > 1) {
            diagnostic.in_margin("=", &[(FAINT, &format!("and {} more on `{name}`", group.len() - 1))]);
            page.omit();
        }
    }
    if let Some(next) = hidden.first() {
        let more = counted(hidden.iter().map(Vec::len).sum::<usize>() as u64, "more finding");
        page.line(&[(FAINT, &format!("and {more}, such as {}", title(next[0])))]);
    }
}

/// The name that a data race gives, less its subscripts, with the file and function of its write.
fn raced_variable(finding: &Finding) -> Option<(&str, &Option<String>, &Option<String>)> {
    let write = finding.places.first().filter(|_| finding.code == "data-race")?.path.first()?;
    let name = finding.message.split('`').nth(1)?.split(['[', '(']).next()?;
    Some((name, &write.file, &write.function))
}

/// The first explains the verdict. Among the rest, a note must not crowd out an error.
pub fn by_importance(findings: &[Finding]) -> Vec<&Finding> {
    let mut findings: Vec<&Finding> = findings.iter().collect();
    if let Some(rest) = findings.get_mut(1..) {
        rest.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    }
    findings
}

pub fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}

pub fn title(finding: &Finding) -> String {
    format!("{}[{}]", severity_name(finding.severity), finding.code)
}

struct Diagnostic<'a> {
    page: &'a mut Page,
    finding: &'a Finding,
    style: Style,
    /// Blanks as wide as the longest line number.
    gutter: String,
}

impl<'a> Diagnostic<'a> {
    fn new(page: &'a mut Page, finding: &'a Finding) -> Self {
        let colour = match finding.severity {
            Severity::Error => AnsiColor::BrightRed,
            Severity::Warning => AnsiColor::Yellow,
            Severity::Note => AnsiColor::BrightGreen,
        };
        let last_line = finding.places.iter().filter_map(|place| place.path.first()?.line).max().unwrap_or(0);
        let gutter = " ".repeat(last_line.to_string().len().max(2));
        Self { page, finding, style: colour.on_default().bold(), gutter }
    }

    /// Takes one part in `share` of the page's limits.
    fn write(&mut self, share: usize) {
        let finding = self.finding;
        self.page.line(&[(self.style, &title(finding)), (BOLD, ": "), (BOLD, &finding.message)]);
        let places: Vec<&Place> = finding.places.iter().filter(|place| !place.aside).collect();
        let (places, hidden) = self.page.split(&places, self.page.limits.places / share);
        for (index, group) in by_line(places).iter().enumerate() {
            self.write_snippet(group, index == 0);
        }
        if !hidden.is_empty() {
            self.in_margin("=", &[(FAINT, &format!("and {}", counted(hidden.len() as u64, "more place")))]);
        }
        for note in self.page.split(&finding.notes, self.page.limits.notes / share).0 {
            self.in_margin("=", &[(PLAIN, note)]);
        }
    }

    /// `places` share one source line.
    fn write_snippet(&mut self, places: &[&Place], is_primary: bool) {
        let unknown = Location::default();
        let location = places[0].path.first().unwrap_or(&unknown);
        let ranks: Ranks = places.iter().flat_map(|place| place.ranks.iter().copied()).collect();
        self.write_position(location, &ranks, if is_primary { "-->" } else { ":::" });

        let source = SourceLine::new(location, &places[0].callee);
        if let Some(source) = &source {
            let number = location.line.map(|line| line.to_string()).unwrap_or_default();
            let margin = format!("{number:>0$} |", self.gutter.len());
            self.page.line(&[(MARGIN, &margin), (PLAIN, " "), (PLAIN, &source.text())]);
        }
        for (index, place) in places.iter().enumerate() {
            let (style, mark) = if is_primary && index == 0 { (self.style, "^") } else { (MARGIN, "-") };
            let label = match (place.ranks == ranks, place.label.is_empty()) {
                (true, _) => place.label.clone(),
                (false, true) => place.ranks.to_string(),
                (false, false) => format!("{}: {}", place.ranks, place.label),
            };
            let indentation = self.write_label(source.as_ref(), place, &label, style, mark);
            if places.get(index + 1).is_none_or(|next| callers(next) != callers(place)) {
                self.write_callers(callers(place), &indentation);
            }
        }
    }

    fn write_position(&mut self, location: &Location, ranks: &Ranks, arrow: &str) {
        let position = frames::position(location);
        let function = frames::function(self.page, location).map(|function| format!("in {function}"));
        let ranks = (!ranks.is_empty()).then(|| ranks.to_string());
        let who = [ranks, function].into_iter().flatten().collect::<Vec<_>>().join(", ");
        let text = format!(" {}  {who}", position.as_deref().unwrap_or("(unknown line)"));
        self.page.line(&[(PLAIN, &self.gutter), (MARGIN, arrow), (PLAIN, text.trim_end())]);
    }

    /// Returns the indentation for what follows the label.
    fn write_label(
        &mut self,
        source: Option<&SourceLine>,
        place: &Place,
        label: &str,
        style: Style,
        mark: &str,
    ) -> String {
        let callee = place.callee.as_str();
        let Some(source) = source else {
            let parts = [if label.contains(callee) { "" } else { callee }, label];
            let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
            if !text.is_empty() {
                self.in_margin("|", &[(style, &text)]);
            }
            return String::new();
        };
        let columns = source.underline(callee, place.path[0].column);
        let (lead, underline) = (" ".repeat(columns.start), mark.repeat(columns.len()));
        let room = SCREEN_COLUMNS.saturating_sub(self.margin_width() + label.width());
        if columns.end < room || label.is_empty() {
            self.in_margin("|", &[(PLAIN, &lead), (style, format!("{underline} {label}").trim_end())]);
        } else {
            self.in_margin("|", &[(PLAIN, &lead), (style, &underline)]);
            self.in_margin("|", &[(PLAIN, &lead[..columns.start.min(room)]), (style, label)]);
        }
        " ".repeat(source.text().bytes().take_while(|byte| *byte == b' ').count())
    }

    fn write_callers(&mut self, callers: &[Location], indentation: &str) {
        let lead = format!("{indentation}called from ");
        let lines = match callers {
            [_, ..] if !self.page.is_full_report() => {
                let used = self.margin_width() + lead.len();
                vec![frames::chain(self.page, callers, used)]
            }
            _ => callers.iter().map(frames::long_name).collect(),
        };
        for line in lines {
            self.in_margin("|", &[(FAINT, &lead), (PLAIN, &line)]);
        }
    }

    fn margin_width(&self) -> usize {
        self.gutter.len() + " | ".len()
    }

    fn in_margin(&mut self, sign: &str, parts: &[(Style, &str)]) {
        let margin = [(PLAIN, self.gutter.as_str()), (PLAIN, " "), (MARGIN, sign), (PLAIN, " ")];
        self.page.line(&[&margin, parts].concat());
    }
}

fn callers(place: &Place) -> &[Location] {
    place.path.get(1..).unwrap_or_default()
}

/// In the order of each line's first place.
pub fn by_line<'a>(places: &[&'a Place]) -> Vec<Vec<&'a Place>> {
    grouped(places, |place| place.path.first().and_then(frames::position))
}

/// In the order of each group's first item. One without a key stays alone.
fn grouped<'a, T, K: PartialEq>(items: &[&'a T], key: impl Fn(&'a T) -> Option<K>) -> Vec<Vec<&'a T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    for &item in items {
        let own = key(item);
        match own.as_ref().and_then(|_| groups.iter_mut().find(|group| key(group[0]) == own)) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}
