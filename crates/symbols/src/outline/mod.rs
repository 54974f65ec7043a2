//! What a source file says, read without a compiler: which line uses which variable, and its OpenMP constructs.

mod constructs;
mod mentions;

use std::ops::RangeInclusive;

use crate::atomics::files::is_fixed_form;
use crate::atomics::fortran;
use crate::atomics::tokens::{Block, Tokens};
use crate::source::is_fortran;

#[derive(Default)]
pub struct Outline {
    pub is_fortran: bool,
    /// In the order of the text.
    pub mentions: Vec<Mention>,
    /// Outer ones come before those within them.
    pub constructs: Vec<Construct>,
    /// The lines that part one function from the next, in order.
    borders: Vec<u32>,
}

/// A variable, or a part of one, in an expression. Fortran's are in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    /// Of its statement.
    pub lines: RangeInclusive<u32>,
    /// From its start to its assignment's operator. Fortran has none.
    pub columns: Option<RangeInclusive<u32>>,
    /// The variable that it begins with.
    pub root: String,
    /// Without subscripts: `u`, `*total`, `cell->mass`, `cells[].mass`.
    pub path: String,
    /// All its subscripts, without blanks.
    pub subscripts: String,
    pub role: Role,
    /// Also the counter of a Fortran loop, which OpenMP makes private as well.
    pub is_declaration: bool,
    /// Its statement begins with `if`.
    pub is_in_condition: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Read,
    /// It is given a value that does not depend on its own.
    Assigned,
    /// With the operator of the reduction that would do the same, if one would.
    Updated(Option<&'static str>),
    /// The object of a member function.
    Called,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Construct {
    /// What follows `omp`, without blanks, with the clauses of Fortran's `end` directive: `parallelforprivate(x)`.
    pub directive: String,
    /// From the directive to the end of its block.
    pub lines: RangeInclusive<u32>,
}

impl Outline {
    pub fn of(file: &str, text: &str) -> Self {
        if is_fortran(file) {
            let statements = fortran::statements(text, is_fixed_form(file.as_ref(), text));
            let mentions = statements.iter().flat_map(mentions::in_fortran).collect();
            let borders = statements.iter().filter(|one| ends_procedure(&one.text)).map(|one| one.last + 1).collect();
            return Self { is_fortran: true, mentions, constructs: constructs::in_fortran(&statements), borders };
        }
        let tokens = Tokens::of(text);
        let outside = tokens.statements().into_iter().filter(|(_, block)| *block != Block::Function);
        let borders = outside.map(|(range, _)| tokens.code[range.start].line).collect();
        let (mentions, constructs) = (mentions::in_c(text, &tokens), constructs::in_c(&tokens));
        Self { is_fortran: false, mentions, constructs, borders }
    }

    pub fn function_around(&self, line: u32) -> RangeInclusive<u32> {
        let (before, after) = self.borders.split_at(self.borders.partition_point(|&border| border <= line));
        before.last().copied().unwrap_or(1)..=after.first().map_or(u32::MAX, |next| next - 1)
    }

    pub fn mentions_on(&self, line: u32) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().filter(move |mention| mention.lines.contains(&line))
    }

    pub fn mentions_in<'a>(&'a self, construct: &'a Construct) -> impl Iterator<Item = &'a Mention> {
        self.mentions.iter().filter(|mention| construct.lines.contains(mention.lines.start()))
    }

    /// Innermost first.
    pub fn constructs_around(&self, line: u32) -> impl Iterator<Item = &Construct> {
        self.constructs.iter().rev().filter(move |construct| construct.lines.contains(&line))
    }
}

fn ends_procedure(statement: &str) -> bool {
    let is_end = |word| statement.starts_with(word) && !statement.contains('=');
    matches!(statement, "end" | "contains") || ["endsubroutine", "endfunction", "endprogram"].into_iter().any(is_end)
}

impl Mention {
    /// The first of its statement.
    pub fn line(&self) -> u32 {
        *self.lines.start()
    }

    pub fn is_written(&self) -> bool {
        matches!(self.role, Role::Assigned | Role::Updated(_))
    }

    /// It is the variable itself: no element, member or pointer's target.
    pub fn is_whole(&self) -> bool {
        self.path == self.root && self.subscripts.is_empty()
    }
}

impl Construct {
    fn head(&self) -> &str {
        self.directive.split('(').next().unwrap_or_default()
    }

    /// Whether its name begins with the word, as that of `single nowait` does with `single`.
    pub fn is(&self, word: &str) -> bool {
        self.directive.starts_with(word)
    }

    pub fn starts_threads(&self) -> bool {
        ["parallel", "teams"].iter().any(|word| self.head().contains(word))
    }

    pub fn is_loop(&self) -> bool {
        let rest = ["target", "teams", "parallel", "master", "masked", "task"]
            .iter()
            .fold(self.head(), |rest, word| rest.trim_start_matches(word));
        ["for", "do", "loop", "distribute", "simd"].iter().any(|word| rest.starts_with(word))
    }

    pub fn has_sections(&self) -> bool {
        self.head().contains("sections")
    }

    pub fn has_nowait(&self) -> bool {
        self.directive.contains("nowait")
    }

    /// Whether a clause gives each thread a variable of this name for itself.
    pub fn privatises(&self, name: &str) -> bool {
        let clauses = self.directive.split(')').filter_map(|clause| clause.rsplit_once('('));
        let private =
            clauses.filter(|(head, _)| ["private", "reduction", "linear"].iter().any(|end| head.ends_with(end)));
        private.flat_map(|(_, list)| list.split([',', ':'])).any(|listed| listed == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(file: &str, text: &str) -> Vec<(String, Role)> {
        let written = Outline::of(file, text).mentions.into_iter().filter(|mention| mention.role != Role::Read);
        written.map(|mention| (mention.path, mention.role)).collect()
    }

    #[test]
    fn targets_and_their_operators() {
        let sum = Role::Updated(Some("+"));
        for (file, text, path, role) in [
            ("a.c", "x = y + 1;", "x", Role::Assigned),
            ("a.c", "x = a[i] * 2 + x;", "x", sum),
            ("a.c", "x = x * 2 + 1;", "x", Role::Updated(None)),
            ("a.c", "if (a == b) *total -= 1;", "*total", sum),
            ("a.c", "(*total)++;", "*total", sum),
            ("a.c", "double *u = calloc(n * n, sizeof *u);", "u", Role::Assigned),
            ("a.c", "++p->cells[i].mass;", "p->cells[].mass", sum),
            ("a.c", "u[i] = u[i - 1];", "u", Role::Assigned),
            ("a.cpp", "m = std::max(m, a[i]);", "m", Role::Updated(Some("max"))),
            ("a.cpp", "found.push_back(i);", "found", Role::Called),
            ("a.f90", "IF (a(i) > 0) Total = total + a(i) ! x = 1", "total", sum),
            ("a.f90", "do j = 1, n", "j", Role::Assigned),
            ("a.f90", "done = 1", "done", Role::Assigned),
            ("a.f90", "cells(i)%mass = f(x, kind=8)", "cells(:)%mass", Role::Assigned),
        ] {
            assert_eq!(written(file, text), [(path.to_owned(), role)], "{text}");
        }
    }

    #[test]
    fn a_function_ends_where_the_next_begins() {
        let text = "int x;\nvoid f() {\nif (x) {\nx++;\n}\n}\nvoid g() {\nx--;\n}";
        assert_eq!(Outline::of("a.c", text).function_around(4), 2..=6);
        let text = "subroutine f\nend\nsubroutine g\nx = 1\nend subroutine\nsubroutine h\nend";
        assert_eq!(Outline::of("a.f90", text).function_around(4), 3..=5);
    }

    #[test]
    fn constructs_end_with_their_blocks() {
        let spans = |file, text| -> Vec<_> {
            let constructs = Outline::of(file, text).constructs;
            constructs.iter().map(|one| (one.lines.clone(), one.is_loop(), one.has_nowait())).collect()
        };
        let expected = [(1..=7, false, false), (3..=5, true, true)];
        assert_eq!(
            spans("a.c", "#pragma omp parallel\n{\n#pragma omp for nowait\nfor (;;)\nx++;\ny++;\n}\nz++;"),
            expected
        );
        let text = "!$omp parallel\n\n!$omp do\ndo i = 1, n\nend do\n!$omp end do nowait\n!$omp end parallel\nz = 1";
        assert_eq!(spans("a.f90", text), expected);
    }
}
