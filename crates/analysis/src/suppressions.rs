//! Rules for findings that the user has accepted. `docs/check.md` has the format.

use finding::{Finding, Location, RunReport, Severity};
use glob::Pattern;

use crate::codes::EXPLANATIONS;

#[derive(Clone, Copy, Debug)]
enum Key {
    File,
    Line,
    Function,
    Module,
    Text,
}

const KEYS: [(&str, Key); 5] = [
    ("file", Key::File),
    ("line", Key::Line),
    ("function", Key::Function),
    ("module", Key::Module),
    ("text", Key::Text),
];

#[derive(Debug)]
struct Rule {
    code: Pattern,
    /// All must hold for one frame.
    conditions: Vec<(Key, Pattern)>,
}

#[derive(Debug, Default)]
pub struct Suppressions {
    rules: Vec<Rule>,
}

/// Indentation and alignment come and go.
fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Key {
    fn holds(self, pattern: &Pattern, frame: &Location) -> bool {
        let matches = |text: &str| pattern.matches(text);
        match self {
            // Checkouts lie in different folders, so any tail of the path will do.
            Self::File => frame
                .file
                .as_deref()
                .is_some_and(|path| matches(path) || path.match_indices('/').any(|(at, _)| matches(&path[at + 1..]))),
            Self::Line => frame.line.is_some_and(|line| matches(&line.to_string())),
            Self::Function => frame.function.as_deref().is_some_and(matches),
            Self::Module => frame.module.as_deref().is_some_and(matches),
            Self::Text => frame.source.as_deref().is_some_and(|text| matches(&squeezed(text))),
        }
    }
}

fn rule(words: &[String]) -> Result<Option<Rule>, String> {
    let pattern = |text: &str| Pattern::new(text).map_err(|error| format!("`{text}` is no pattern: {}", error.msg));
    let Some((typed, conditions)) = words.split_first() else { return Ok(None) };
    let code = pattern(typed)?;
    if !EXPLANATIONS.iter().any(|known| code.matches(known.code)) {
        return Err(format!(
            "a rule starts with a finding's code or `*`, and `{typed}` is none; `mpiscope explain` lists them"
        ));
    }
    let condition = |word: &String| {
        let known =
            word.split_once('=').and_then(|(name, value)| Some((KEYS.iter().find(|key| key.0 == name)?.1, value)));
        let (key, value) =
            known.ok_or_else(|| format!("`{word}` starts with none of file=, line=, function=, module= and text="))?;
        Ok((key, pattern(&squeezed(value))?))
    };
    Ok(Some(Rule { code, conditions: conditions.iter().map(condition).collect::<Result<_, String>>()? }))
}

impl Suppressions {
    /// The error names the line and its fault.
    pub fn parse(text: &str) -> Result<Self, String> {
        let rules = (1..).zip(text.lines()).map(|(number, line)| {
            let words = shlex::split(line.trim_start_matches('\u{feff}'))
                .ok_or_else(|| "a quotation mark is not closed".to_owned());
            words.and_then(|words| rule(&words)).map_err(|fault| format!("line {number}: {fault}"))
        });
        Ok(Self { rules: rules.filter_map(Result::transpose).collect::<Result<_, _>>()? })
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        self.rules.iter().filter(|rule| rule.code.matches(&finding.code)).any(|rule| {
            let mut frames = finding.places.iter().filter(|place| !place.aside).flat_map(|place| &place.path);
            rule.conditions.is_empty()
                || frames.any(|frame| rule.conditions.iter().all(|(key, pattern)| key.holds(pattern, frame)))
        })
    }

    /// Rules for a run's findings. They name lines by their text, so they outlast edits elsewhere.
    pub fn baseline(run: &RunReport) -> String {
        let is_wanted = |finding: &&Finding| finding.severity > Severity::Note && !finding.tells_fate;
        let mut rules: Vec<String> =
            run.jobs.iter().flat_map(|job| &job.findings).filter(is_wanted).filter_map(rule_for).collect();
        rules.sort();
        rules.dedup();
        format!("# Accepted findings, for `mpiscope check --suppress FILE`.\n{}", rules.concat())
    }
}

/// `None` for a finding without a place, whose rule would hide all others of its code.
fn rule_for(finding: &Finding) -> Option<String> {
    let frame = finding.places.first()?.path.first()?;
    let file = frame.file.as_deref().and_then(|path| path.rsplit('/').next());
    let text = frame.source.as_deref().map(squeezed);
    let conditions = [
        ("file", file),
        ("module", frame.module.as_deref().filter(|_| file.is_none())),
        ("function", frame.function.as_deref()),
        ("text", text.as_deref()),
    ];
    let word = |(key, value): (&str, Option<&str>)| {
        Some(format!(" {key}={}", shlex::try_quote(&Pattern::escape(&squeezed(value?))).ok()?))
    };
    Some(format!("{}{}\n", finding.code, conditions.into_iter().filter_map(word).collect::<String>()))
}

#[cfg(test)]
mod tests {
    use finding::{JobReport, Place};

    use super::*;

    fn finding(line: u32, source: &str) -> Finding {
        let (file, function) = (Some("/home/zoë/my code/src/halo.c".into()), Some("swap".into()));
        let frame = Location { file, function, line: Some(line), source: Some(source.into()), ..Location::default() };
        let places = vec![Place { path: vec![frame], ..Place::default() }];
        Finding { code: "type-mismatch".into(), severity: Severity::Error, places, ..Finding::default() }
    }

    #[test]
    fn all_conditions_hold_for_one_frame() {
        let covers = |text: &str| Suppressions::parse(text).unwrap().covers(&finding(7, "MPI_Send(a);"));
        for text in [
            "type-mismatch",
            "* file=halo.c line=7",
            "type-* 'file=my code/*'",
            "\u{feff}# ours\r\n\r\n\t* function=sw*\t# why\r\n",
        ] {
            assert!(covers(text), "{text}");
        }
        for text in ["", "truncation", "* file=alo.c", "* file=halo.c line=8"] {
            assert!(!covers(text), "{text}");
        }
    }

    #[test]
    fn a_mistake_gets_its_line_and_cause() {
        let fault = |text: &str| Suppressions::parse(text).unwrap_err();
        assert!(fault("*\ntypo-mismatch").starts_with("line 2: a rule starts with"));
        assert!(fault("* halo.c").contains("`halo.c` starts with none of"));
        assert!(fault("* text='MPI_Send").contains("quotation mark"));
    }

    #[test]
    fn a_baseline_follows_its_line_and_covers_no_other() {
        let source = "  MPI_Send(&a[i], n * 2, '\"', \\ /* #? */";
        let job = JobReport { findings: vec![finding(7, source)], ..JobReport::default() };
        let baseline =
            Suppressions::parse(&Suppressions::baseline(&RunReport { jobs: vec![job], ..RunReport::default() }))
                .unwrap();
        assert!(baseline.covers(&finding(90, &source.replace("  ", "\t"))));
        assert!(!baseline.covers(&finding(7, "MPI_Send(&b[i]);")));
    }
}
