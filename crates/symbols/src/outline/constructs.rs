//! Where OpenMP's constructs begin and end.

use super::Construct;
use super::mentions::loop_control;
use crate::atomics::c::end_of_statement;
use crate::atomics::fortran::Statement;
use crate::atomics::tokens::{Token, Tokens};

/// The first words of the directives that have a block. `taskwait` begins like `task`, and has none.
const WITH_BLOCKS: [&str; 14] = [
    "parallel",
    "teams",
    "target",
    "for",
    "do",
    "loop",
    "distribute",
    "simd",
    "single",
    "master",
    "masked",
    "section",
    "task",
    "workshare",
];
const WITHOUT_BLOCKS: [&str; 5] = ["taskwait", "taskyield", "targetupdate", "targetenter", "targetexit"];

fn first_word(directive: &str) -> Option<&'static str> {
    let starts = |word: &&str| directive.starts_with(word);
    WITH_BLOCKS.into_iter().find(starts).filter(|_| !WITHOUT_BLOCKS.iter().any(starts))
}

pub fn in_c(tokens: &Tokens) -> Vec<Construct> {
    let construct = |(words, next): &(Vec<Token>, usize)| {
        let [first @ Token { text: "pragma", .. }, Token { text: "omp", .. }, rest @ ..] = &words[..] else {
            return None;
        };
        let directive: String = rest.iter().map(|token| token.text).collect();
        first_word(&directive)?;
        let last = tokens.code.get(end_of_statement(&tokens.code, *next))?;
        Some(Construct { directive, lines: first.line..=last.line })
    };
    tokens.directives.iter().filter_map(construct).collect()
}

pub fn in_fortran(statements: &[Statement]) -> Vec<Construct> {
    let construct = |(index, first): (usize, &Statement)| {
        let word = first_word(&first.text).filter(|_| first.is_directive)?;
        let mut construct = Construct { directive: first.text.clone(), lines: first.first..=first.last };
        let rest = &statements[index + 1..];
        let end = format!("end{word}");
        let is_end = |statement: &Statement| statement.is_directive && statement.text.starts_with(&end);
        let (last, closer) = if construct.is_loop() {
            let last = end_of_loop(rest)?;
            (last, rest.get(last + 1).filter(|next| is_end(next)))
        } else {
            let last = rest.iter().position(is_end)?;
            (last, rest.get(last))
        };
        construct.directive.extend(closer.filter(|closer| closer.text.contains("nowait")).map(|_| " nowait"));
        Some(Construct { lines: first.first..=rest[last].last, ..construct })
    };
    statements.iter().enumerate().filter_map(construct).collect()
}

/// The index of the `end do` of the loop that comes first. A loop with a label ends at a `continue`.
fn end_of_loop(statements: &[Statement]) -> Option<usize> {
    let mut depth = 0;
    statements.iter().position(|Statement { text, is_directive, .. }| {
        let text = text.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let opens = text == "do" || text.starts_with("dowhile(") || loop_control(text).is_some();
        let closes = text == "continue" || text.starts_with("enddo") && !text.contains('=');
        depth += i32::from(opens && !is_directive) - i32::from(closes && !is_directive);
        closes && !is_directive && depth <= 0
    })
}
