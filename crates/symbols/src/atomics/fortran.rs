//! The atomics of a Fortran file, in free or fixed form.

use super::evidence::{Evidence, Lines};
use super::openmp::Directive;

/// The most statements of an `atomic compare capture`.
const LONGEST_BLOCK: usize = 6;

/// With its continuation lines, in lower case, without comments and strings.
pub struct Statement {
    pub first: u32,
    pub last: u32,
    pub is_directive: bool,
    pub text: String,
}

pub fn lines(text: &str, is_fixed_form: bool) -> Lines {
    let (statements, mut lines) = (statements(text, is_fixed_form), Lines::default());
    for (index, statement) in statements.iter().enumerate() {
        let (mut last, mut evidence) = (statement.last, Evidence::NONE);
        if statement.is_directive {
            let directive = Directive::parse(&statement.text);
            if let Directive::Atomic { has_block, .. } = directive {
                last = end_of_atomic(&statements[index + 1..], has_block).unwrap_or(last);
            }
            lines.orders_unseen |= directive == Directive::UnseenOrder;
            evidence = directive.evidence();
        } else if statement.text.contains("callatomic_ref(") || statement.text.contains("callatomic_define(") {
            evidence = Evidence::ANY;
        }
        lines.mark(statement.first..=last, evidence);
    }
    lines
}

fn end_of_atomic(following: &[Statement], has_block: bool) -> Option<u32> {
    let next_directive = following.iter().take(LONGEST_BLOCK + 1).find(|statement| statement.is_directive);
    let end = next_directive.filter(|next| has_block && Directive::parse(&next.text) == Directive::EndAtomic);
    // The preprocessor may choose between two directives.
    end.or(following.iter().find(|statement| !statement.is_directive)).map(|statement| statement.last)
}

pub fn statements(text: &str, is_fixed_form: bool) -> Vec<Statement> {
    let mut statements: Vec<Statement> = Vec::new();
    let (mut is_continued, mut quote) = (false, None);
    for (line, number) in text.lines().zip(1..) {
        let line = line.to_ascii_lowercase();
        let Some((is_directive, continues, body)) = parts(&line, is_fixed_form) else { continue };
        let continues = continues || is_continued;
        quote = quote.filter(|_| continues);
        let code = without_comment(body, &mut quote);
        if code.is_empty() && quote.is_none() && !continues || body.trim_start().starts_with('!') {
            continue;
        }
        is_continued = code.ends_with('&') || quote.is_some() && body.trim_end().ends_with('&');
        let code = code.trim_matches('&');
        match statements.last_mut().filter(|last| continues && last.is_directive == is_directive) {
            Some(last) => (last.last, last.text) = (number, std::mem::take(&mut last.text) + code),
            None => statements.push(Statement { first: number, last: number, is_directive, text: code.to_owned() }),
        }
    }
    statements
}

/// Whether the line is a directive, whether it is marked as a continuation, and the rest. `None` for a comment.
fn parts(line: &str, is_fixed_form: bool) -> Option<(bool, bool, &str)> {
    let trimmed = line.trim_start();
    let in_first_column = line.strip_prefix(['c', '*', '!']);
    if let Some(rest) = in_first_column.and_then(|rest| rest.strip_prefix("$omp")).or(trimmed.strip_prefix("!$omp")) {
        let is_marked = rest.starts_with(|mark: char| !mark.is_whitespace() && mark != '0');
        return Some((true, is_marked, rest.get(1..).unwrap_or_default()));
    }
    if trimmed.is_empty() || trimmed.starts_with('#') && !line.starts_with("     #") {
        return None;
    }
    if !is_fixed_form {
        return Some((false, false, trimmed.strip_prefix("!$ ").or(trimmed.strip_prefix("!$&")).unwrap_or(trimmed)));
    }
    if in_first_column.is_some_and(|rest| !rest.starts_with("$ ")) {
        return None;
    }
    match line.split_once('\t').filter(|(label, _)| label.len() < 6 && !label.contains('!')) {
        Some((_, rest)) => Some((false, rest.starts_with(|mark| matches!(mark, '1'..='9')), rest)),
        None if line.get(1..5)?.contains('!') => None,
        None => Some((false, !matches!(line.get(5..6)?, " " | "0"), line.get(6..)?)),
    }
}

/// Also without blanks. `quote` is that of a string that goes on from line to line.
fn without_comment(body: &str, quote: &mut Option<char>) -> String {
    let mut code = String::new();
    for character in body.chars() {
        match (*quote, character) {
            (Some(open), _) if open == character => *quote = None,
            (Some(_), _) => {}
            (None, '!') => break,
            (None, '"' | '\'') => *quote = Some(character),
            (None, _) if character.is_whitespace() => {}
            (None, _) => code.push(character),
        }
    }
    code
}
