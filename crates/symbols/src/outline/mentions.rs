//! The variables in a statement, and which of them it writes.

use std::ops::Range;

use super::{Mention, Role};
use crate::atomics::fortran::Statement;
use crate::atomics::tokens::{Token, Tokens, closing, find_outside_brackets, text_at};

/// After these a word is used, not declared.
const KEYWORDS: [&str; 8] = ["if", "else", "for", "while", "do", "return", "case", "sizeof"];
/// From the loosest to the tightest, with their reductions.
const OPERATORS: [(&str, &str); 8] =
    [("||", "||"), ("&&", "&&"), ("|", "|"), ("^", "^"), ("&", "&"), ("+", "+"), ("-", "+"), ("*", "*")];

pub fn in_c(text: &str, tokens: &Tokens) -> Vec<Mention> {
    let column = |token: &Token| {
        let offset = token.text.as_ptr().addr() - text.as_ptr().addr();
        text.as_bytes()[..offset].iter().rev().take_while(|&&byte| byte != b'\n').count() as u32 + 1
    };
    let mut mentions = Vec::new();
    for (range, _) in tokens.statements() {
        let tokens = &tokens.code[range];
        let lines = tokens[0].line..=tokens[tokens.len() - 1].line;
        for (span, mention) in (Expressions { tokens, is_fortran: false }).mentions() {
            let columns = tokens.get(span.end).map(|operator| column(&tokens[span.start])..=column(operator));
            mentions.push(Mention { lines: lines.clone(), columns, ..mention });
        }
    }
    mentions
}

pub fn in_fortran(statement: &Statement) -> Vec<Mention> {
    if statement.is_directive || statement.text.contains("::") {
        return Vec::new();
    }
    // The tokens are C's, to which `//` is a comment.
    let control = loop_control(&statement.text);
    let text = control.unwrap_or(&statement.text).replace("//", ",");
    let tokens = Tokens::of(&text).code;
    let mentions = Expressions { tokens: &tokens, is_fortran: true }.mentions();
    let placed = |(span, mention): (Range<usize>, Mention)| {
        let is_declaration = control.is_some() && span.start == 0;
        Mention { lines: statement.first..=statement.last, is_declaration, ..mention }
    };
    mentions.into_iter().map(placed).collect()
}

/// Of `do10i=1,n`, the part `i=1,n`. Only the comma tells it from an assignment.
pub fn loop_control(statement: &str) -> Option<&str> {
    let unnamed = statement.split_once(":do").filter(|(name, _)| !name.contains('(')).map(|(_, rest)| rest);
    let control =
        unnamed.or(statement.strip_prefix("do"))?.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
    let tokens = Tokens::of(control).code;
    (text_at(&tokens, 1) == "=" && text_at(&tokens, find_outside_brackets(&tokens, 2, &[","])) == ",")
        .then_some(control)
}

struct Expressions<'a> {
    tokens: &'a [Token<'a>],
    is_fortran: bool,
}

impl Expressions<'_> {
    fn at(&self, index: usize) -> &str {
        text_at(self.tokens, index)
    }

    fn before(&self, index: usize, steps: usize) -> &str {
        self.at(index.wrapping_sub(steps))
    }

    fn is_name(&self, index: usize) -> bool {
        self.tokens.get(index).is_some_and(|token| token.is_word() && !KEYWORDS.contains(&token.text))
    }

    fn is_separator(&self, text: &str) -> bool {
        if self.is_fortran { text == "%" } else { matches!(text, "." | "->") }
    }

    /// Each with its tokens.
    fn mentions(&self) -> Vec<(Range<usize>, Mention)> {
        let starts = (0..self.tokens.len()).filter(|&index| {
            let is_qualifier = !self.is_fortran && matches!(self.at(index + 1), "(" | "::");
            self.is_name(index) && !self.is_separator(self.before(index, 1)) && !is_qualifier
        });
        let mut mentions: Vec<_> = starts.map(|start| self.mention(start)).collect();
        for index in 0..mentions.len() {
            if mentions[index].1.role == Role::Read {
                mentions[index].1.role = self.role(&mentions[index], &mentions);
            }
        }
        mentions
    }

    fn mention(&self, start: usize) -> (Range<usize>, Mention) {
        let root = self.at(start).to_owned();
        let (mut path, mut subscripts, mut end, mut role) = (root.clone(), String::new(), start + 1, Role::Read);
        let (open, elements) = if self.is_fortran { ("(", "(:)") } else { ("[", "[]") };
        loop {
            if self.at(end) == open {
                let close = closing(self.tokens, end).min(self.tokens.len() - 1);
                subscripts.extend(self.tokens[end..=close].iter().map(|token| token.text));
                end = close + 1;
                path.extend(self.is_separator(self.at(end)).then_some(elements));
            } else if !self.is_separator(self.at(end)) || !self.is_name(end + 1) {
                break;
            } else if !self.is_fortran && self.at(end + 2) == "(" {
                role = Role::Called;
                break;
            } else {
                path.extend([self.at(end), self.at(end + 1)]);
                end += 2;
            }
        }
        let mut span = start..end;
        let follows_name = |steps| self.is_name(start.wrapping_sub(steps));
        let is_declaration = !self.is_fortran
            && (follows_name(1)
                || matches!(self.before(start, 1), "*" | "&") && follows_name(2) && self.at(end) == "=");
        // In a product, what comes before the star is an operand, and no assignment follows.
        let ends_operand =
            follows_name(2) || self.before(start, 2).starts_with(|c: char| c.is_ascii_digit() || c == ']');
        let is_product = ends_operand || self.before(start, 2) == ")" && !self.at(end).ends_with('=');
        if !self.is_fortran && self.before(start, 1) == "*" && !is_product {
            path.insert(0, '*');
            // `*p++` steps the pointer, and `(*p)++` its target.
            let is_enclosed = self.before(start, 2) == "(" && self.at(end) == ")";
            span = if is_enclosed { start - 2..end + 1 } else { start - 1..end + usize::from(self.is_step(end)) };
        }
        (
            span,
            Mention {
                lines: 0..=0,
                columns: None,
                root,
                path,
                subscripts,
                role,
                is_declaration,
                is_in_condition: self.at(0) == "if",
            },
        )
    }

    fn is_step(&self, index: usize) -> bool {
        !self.is_fortran && matches!(self.at(index), "++" | "--")
    }

    fn role(&self, (span, target): &(Range<usize>, Mention), all: &[(Range<usize>, Mention)]) -> Role {
        if self.is_step(span.end) || self.is_step(span.start.wrapping_sub(1)) {
            return Role::Updated(Some("+"));
        }
        match self.at(span.end).strip_suffix('=') {
            Some("=" | "!" | "<" | ">") | None => Role::Read,
            // In Fortran these are `/=` and a keyword argument.
            Some(operator)
                if self.is_fortran && (!operator.is_empty() || matches!(self.before(span.start, 1), "(" | ",")) =>
            {
                Role::Read
            }
            Some("") => {
                let value = span.end + 1..find_outside_brackets(self.tokens, span.end + 1, &[";", ","]);
                let is_itself = |(at, other): &&(Range<usize>, Mention)| {
                    value.contains(&at.start) && (&other.path, &other.subscripts) == (&target.path, &target.subscripts)
                };
                all.iter().find(is_itself).map_or(Role::Assigned, |(own, _)| Role::Updated(self.reduction(own, value)))
            }
            Some(operator) => Role::Updated(OPERATORS.iter().find(|known| known.0 == operator).map(|known| known.1)),
        }
    }

    /// The operator by which `value` combines the target's `own` old value with something else.
    fn reduction(&self, own: &Range<usize>, value: Range<usize>) -> Option<&'static str> {
        let outside =
            |operator| Some(find_outside_brackets(self.tokens, value.start, &[operator])).filter(|&at| at < value.end);
        let Some(&(loosest, reduction)) = OPERATORS.iter().find(|(operator, _)| outside(operator).is_some()) else {
            let function = self.before(outside("(")?, 1);
            return ["max", "min"].into_iter().find(|name| function.contains(name));
        };
        let is_joint = |text: &str| text == loosest || loosest == "+" && text == "-";
        let is_first = own.start == value.start && is_joint(self.at(own.end));
        let is_last = own.end == value.end && self.before(own.start, 1) == loosest && loosest != "-";
        (is_first || is_last).then_some(reduction)
    }
}
