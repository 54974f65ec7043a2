//! Names and fixes, from source text alone. `@W` marks the line that writes, and `@R` or a second `@W` the other side.

use std::collections::BTreeSet;
use std::sync::Arc;

use finding::{Location, Place};
use record::memory::{Home, Spot, StackSpot};
use record::races::{Access, AccessKind, Actor, Unit};
use symbols::Outline;

use super::accesses::Side;
use super::fix;
use super::memory::Memory;
use super::moved::Tie;

fn told(file: &str, text: &str, units: [Unit; 2]) -> (Option<String>, String) {
    let (memory, fix) = read(file, text, units, None);
    (memory.mention.map(|mention| mention.path), fix)
}

/// `optimised` is what debug information knows, if the code is optimised.
fn read(file: &str, text: &str, units: [Unit; 2], optimised: Option<Memory>) -> (Memory, String) {
    let outline = Arc::new(Outline::of(file, &text.replace("@W", "").replace("@R", "")));
    let marks = |mark, kind| {
        let lines = (1..).zip(text.lines());
        lines.flat_map(move |(number, line)| line.matches(mark).map(move |_| (number, kind)))
    };
    let marks: Vec<_> = marks("@W", AccessKind::Write).chain(marks("@R", AccessKind::Read)).collect();
    let accesses = [0, 1].map(|index| {
        let actor = Actor { thread: index as u32, unit: units[index] };
        Access { kind: marks[index].1, bytes: 8, actor, path: Vec::new() }
    });
    let mut sides = [0, 1].map(|index| {
        let path = vec![Location { line: Some(marks[index].0), ..Location::default() }];
        let anchor = optimised.as_ref().map(|_| path[0].clone());
        let place = Place { path, ..Place::default() };
        Side {
            access: &accesses[index],
            place,
            outline: Some(outline.clone()),
            is_direct: true,
            is_in_library: false,
            anchor,
            true_line: None,
        }
    });
    let mut memory = optimised.unwrap_or_default();
    let spot = StackSpot::of(0, 0, 0, 0..0, None);
    memory.read_source(&mut sides, &Home::Variable(Spot::Stack(spot)), None);
    let fix = fix::likely(&sides, &memory);
    (memory, fix)
}

#[track_caller]
fn expect(file: &str, text: &str, name: &str, advice: &str) {
    let (found, fix) = told(file, text, [Unit::Region; 2]);
    assert_eq!(found.as_deref().unwrap_or_default(), name, "{text}");
    assert!(fix.contains(advice), "{text}\n{fix}");
}

#[test]
fn the_body_of_a_parallel_loop() {
    for (body, name, advice) in [
        ("sum += a[i]; @W@R", "sum", "`reduction(+:sum)` at line 1"),
        ("p = a[i] * p; @W@W", "p", "reduction(*:p)"),
        ("sum = 0;\nfor (int k = 0; k < n; k++)\nsum += a[k]; @W@R\nc[i] = sum;", "sum", "`private(sum)`"),
        ("t = a[i]; @W\nb[i] = t * t; @R", "t", "`private(t)`"),
        ("for (j = 0; j < n; j++) @W@R\na[i][j] = 0;", "j", "`private(j)`"),
        ("x = i; @W@W", "x", "`lastprivate(x)`"),
        ("if (a[i] > top) @R\ntop = a[i]; @W", "top", "reduction(max:top)"),
        ("a[i] = x; @R\nx = i; @W", "x", "loop-carried"),
        ("a[i] = a[i + 1] + 1; @W@R", "a", "loop-carried"),
        ("out[kept++] += 1;\nkept++; @W@R", "kept", "loop-carried"),
        ("bins[key[i]]++; @W@R", "bins", "`#pragma omp atomic`"),
        ("for (int k = 0; k < n; k++) @W@W\nsum += k;", "", "if it is `sum`"),
        ("t = 1;\na[i] = t; @W@W", "", "if it is `t`"),
        ("x = y = i; @W@W", "", "its own copy"),
    ] {
        expect("a.c", &format!("#pragma omp parallel for\nfor (i = 0; i < n; i++) {{\n{body}\n}}"), name, advice);
    }
}

#[test]
fn an_optimiser_has_moved_the_access() {
    for (body, known, name, lines, advice) in [
        ("for (int k = 0; k < n; k++) @W@W\nsum += k;", None, "sum", &[4][..], "reduction(+:sum)"),
        ("t = 0; @W@W\nsum += k;", Some("sum"), "sum", &[4], "reduction(+:sum)"),
        ("for (int k = 0; k < n; k++) { @W@W\nt = 0;\nt += k;\n}", Some("t"), "t", &[4, 5], "private(t)"),
        ("for (int k = 0; k < n; k++) @R\nsum += k; @W", Some("sum"), "sum", &[4], "reduction(+:sum)"),
        // Either could be meant.
        ("x += 1; @W@W\ny += 1;", None, "", &[], "own copy"),
        ("for (int k = 0; k < n; k++) @W@W\na[k] = t = 1;", None, "", &[], "if it is `t`"),
    ] {
        let text = format!("#pragma omp parallel for\nfor (i = 0; i < n; i++) {{\n{body}\n}}\nsum = t = 0;");
        let known = Memory { variable: known.map(String::from), ..Memory::default() };
        let (memory, fix) = read("a.c", &text, [Unit::Region; 2], Some(known));
        let moved = memory.statements.iter().filter(|one| one.tie == Tie::Moved);
        let moved: BTreeSet<u32> = moved.map(|one| one.mention.line()).collect();
        assert_eq!(memory.mention.map(|mention| mention.path).unwrap_or_default(), name, "{text}");
        assert_eq!(Vec::from_iter(moved), lines, "{text}");
        assert!(fix.contains(advice), "{text}\n{fix}");
    }
}

#[test]
fn constructs_without_a_barrier() {
    let text =
        "#pragma omp parallel\n{\n#pragma omp for nowait\nfor (i = 0; i < n; i++)\na[i] = i; @W\ne = a[9]; @R\n}";
    expect("a.c", text, "a", "remove `nowait` from the construct at line 3");
    expect("a.c", "#pragma omp parallel\n{\n#pragma omp master\nx = 1; @W\nuse(x); @R\n}", "x", "has no barrier");
}

#[test]
fn fortran_gets_its_own_syntax() {
    let text = "!$omp parallel do\ndo i = 1, n\nTotal = total + a(i) @W@R\nend do";
    expect("a.f90", text, "total", "`reduction(+:total)` at line 1, or put `!$omp atomic`");
}

#[test]
fn tasks_and_plain_threads() {
    let text = "#pragma omp task\nx = 1; @W\n#pragma omp task\ny = x; @R";
    assert!(told("a.c", text, [Unit::Task; 2]).1.contains("`depend(inout: x)`"));
    assert!(told("a.c", text, [Unit::Task, Unit::Region]).1.contains("taskwait"));
    assert!(told("a.c", text, [Unit::Thread; 2]).1.contains("mutex"));
}
