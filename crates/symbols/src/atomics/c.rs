//! The atomics of a C or C++ file.

use super::evidence::{Evidence, Lines};
use super::openmp::Directive;
use super::tokens::{Block, Token, Tokens, closing, find_outside_brackets, text_at};
use super::vocabulary::Vocabulary;

pub fn lines(tokens: &Tokens, vocabulary: &Vocabulary) -> Lines {
    let mut lines = Lines::default();
    for (range, block) in tokens.statements() {
        let statement = &tokens.code[range];
        let mut found = evidence(statement, vocabulary);
        // An acquiring load tests whether a function's static object has been constructed.
        let has = |text| statement.iter().any(|token| token.text == text);
        if vocabulary.is_cpp && block == Block::Function && has("static") && !has("constexpr") {
            found |= Evidence::LOAD;
        }
        lines.mark(statement[0].line..=statement[statement.len() - 1].line, found);
    }
    for (words, next) in &tokens.directives {
        let [first @ Token { text: "pragma", .. }, Token { text: "omp", .. }, clauses @ ..] = &words[..] else {
            continue;
        };
        let directive = Directive::parse(&joined(clauses));
        let own_last = clauses.last().unwrap_or(first).line;
        let last = || tokens.code.get(end_of_statement(&tokens.code, *next)).map_or(own_last, |token| token.line);
        match directive {
            Directive::Atomic { evidence, .. } => lines.mark(first.line..=last(), evidence),
            // GCC combines at the directive, and Clang there or at the end of the block.
            Directive::Reduction => {
                lines.mark(first.line..=own_last, Evidence::REDUCTION);
                lines.mark(last()..=last(), Evidence::REDUCTION);
            }
            _ => lines.orders_unseen |= directive == Directive::UnseenOrder,
        }
    }
    let all = tokens.code.iter().chain(tokens.directives.iter().flat_map(|(words, _)| words));
    lines.orders_unseen |= all.into_iter().any(|token| token.text.ends_with("atomic_thread_fence"));
    lines
}

/// Whether a word alone makes its file worth a closer look.
pub fn is_telling(word: &str) -> bool {
    matches!(word, "omp" | "_Pragma" | "_Atomic")
        || word.starts_with("atomic_")
        || is_assembly(word)
        || operation(word).is_some()
}

/// Of a statement or a macro's body.
pub fn evidence(tokens: &[Token], vocabulary: &Vocabulary) -> Evidence {
    let mut found = Evidence::NONE;
    // Up to here the tokens name the object of an operation, which says itself what happens to it.
    let mut object_end = 0;
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_word()) {
        let (word, before) = (token.text, text_at(tokens, index.wrapping_sub(1)));
        let is_member = matches!(before, "." | "->");
        let is_call = text_at(tokens, index + 1) == "(";
        let arguments = || &tokens[index + 2..closing(tokens, index + 1)];
        found |= vocabulary.macros.get(word).copied().unwrap_or_default();
        if is_assembly(word) {
            found |= Evidence::ANY;
        } else if is_call && (word == "_Pragma" || vocabulary.pragma_macros.contains(word)) {
            found |= Directive::parse(joined(arguments()).trim_start_matches(['"', ' ']).trim_start_matches("omp"))
                .evidence();
        } else if let Some(operation) = operation(word).filter(|_| is_call) {
            found |= match operation {
                Evidence::ORDERED_UPDATE if is_relaxed(arguments()) => Evidence::RELAXED_UPDATE,
                // The debug information tells `std::atomic_load` from the rest of its line.
                _ if before == "::" => operation.only_order(),
                _ => operation,
            };
            object_end = if is_member { 0 } else { find_outside_brackets(tokens, index + 2, &[","]) };
        } else if index >= object_end && is_atomic_name(word, is_member, vocabulary) {
            found |= use_of_name(tokens, index);
        } else if index >= object_end && is_cast(tokens, index, vocabulary) {
            found |= Evidence::ANY;
        }
    }
    found
}

fn is_assembly(word: &str) -> bool {
    matches!(word, "asm" | "__asm" | "__asm__")
}

/// Of the standard's functions, the compilers' own, and the members of `std::atomic` that update.
fn operation(word: &str) -> Option<Evidence> {
    let is_update = |name: &str| {
        let kinds = ["add", "sub", "and", "or", "xor", "nand", "min", "max"];
        let kind = name.strip_prefix("fetch_").or(name.strip_suffix("_fetch"));
        kind.is_some_and(|kind| kinds.contains(&kind))
            || matches!(name, "exchange" | "test_and_set" | "flag_test_and_set")
            || matches!(name, "compare_exchange" | "compare_exchange_weak" | "compare_exchange_strong")
    };
    if let Some(name) = word.strip_prefix("__sync_") {
        return Some(if name.starts_with("lock_release") { Evidence::STORE } else { Evidence::ORDERED_UPDATE });
    }
    let Some(name) = ["atomic_", "__atomic_", "__c11_atomic_"].iter().find_map(|prefix| word.strip_prefix(prefix))
    else {
        return is_update(word).then_some(Evidence::ORDERED_UPDATE);
    };
    let sizes = ["_explicit", "_n", "_1", "_2", "_4", "_8", "_16"];
    match sizes.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name) {
        "load" | "flag_test" => Some(Evidence::LOAD),
        "store" | "clear" | "flag_clear" => Some(Evidence::STORE),
        "thread_fence" => Some(Evidence::NONE),
        name => is_update(name).then_some(Evidence::ORDERED_UPDATE),
    }
}

/// A compare-and-swap may have its first order in a variable, so all arguments that could be orders must say so.
fn is_relaxed(arguments: &[Token]) -> bool {
    let says = |token: &Token, order: &str| token.text.to_ascii_lowercase().ends_with(order);
    let stronger = ["acquire", "release", "acq_rel", "seq_cst", "consume", "order"];
    let is_scope = |index: usize| text_at(arguments, index + 1) == "::";
    let is_stronger = |(index, token)| !is_scope(index) && stronger.iter().any(|order| says(token, order));
    arguments.last().is_some_and(|last| says(last, "relaxed")) && !arguments.iter().enumerate().any(is_stronger)
}

fn is_atomic_name(word: &str, is_member: bool, vocabulary: &Vocabulary) -> bool {
    is_member && vocabulary.members.contains(word)
        || (!is_member || vocabulary.is_cpp) && vocabulary.variables.contains(word)
}

fn use_of_name(tokens: &[Token], index: usize) -> Evidence {
    let before = |steps| text_at(tokens, index.wrapping_sub(steps));
    let mut after = index + 1;
    let is_pointer = text_at(tokens, after) == "->";
    while matches!(text_at(tokens, after), "[" | ")") {
        after = if tokens[after].text == "[" { closing(tokens, after) } else { after } + 1;
    }
    match text_at(tokens, after) {
        _ if before(1) == "&" && matches!(before(2), "(" | "," | "=") && !is_pointer => Evidence::NONE,
        // In `slots[next] = 1` the bracket is not the name's own, and in `*top = 1` the pointer may be what is atomic.
        "=" if before(1) == "*" || text_at(tokens, after - 1) != tokens[index].text => Evidence::LOAD | Evidence::STORE,
        "=" => Evidence::STORE,
        // An update of a floating-point number begins with a load.
        _ => Evidence::LOAD | Evidence::ORDERED_UPDATE,
    }
}

/// As in `*(_Atomic int *)&flag`.
fn is_cast(tokens: &[Token], index: usize, vocabulary: &Vocabulary) -> bool {
    vocabulary.is_type(tokens[index].text) && {
        let end = find_outside_brackets(tokens, index, &[",", ";"]);
        text_at(tokens, end) == ")" && text_at(tokens, end - 1) == "*"
    }
}

fn joined(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text).collect()
}

/// The index of the last token of the statement that begins at `start`, with the blocks that belong to it.
pub fn end_of_statement(tokens: &[Token], mut start: usize) -> usize {
    loop {
        let end = find_outside_brackets(tokens, start, &[";", "{"]);
        let end = if text_at(tokens, end) == "{" { closing(tokens, end) } else { end };
        if text_at(tokens, end + 1) != "else" {
            return end;
        }
        start = end + 2;
    }
}
