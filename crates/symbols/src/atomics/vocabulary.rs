//! The names that a unit's own declarations and macros make atomic.

use std::collections::{BTreeMap, BTreeSet};

use super::c;
use super::evidence::Evidence;
use super::tokens::{Block, Token, Tokens, closing, find_outside_brackets, text_at};

const STANDARD_TYPES: [&str; 22] = [
    "bool",
    "char",
    "schar",
    "uchar",
    "short",
    "ushort",
    "int",
    "uint",
    "long",
    "ulong",
    "llong",
    "ullong",
    "char8_t",
    "char16_t",
    "char32_t",
    "wchar_t",
    "size_t",
    "ptrdiff_t",
    "intptr_t",
    "uintptr_t",
    "intmax_t",
    "uintmax_t",
];

#[derive(Default, PartialEq)]
pub struct Vocabulary {
    pub is_cpp: bool,
    pub macros: BTreeMap<String, Evidence>,
    /// Macros that make a directive of their argument.
    pub pragma_macros: BTreeSet<String>,
    /// Atomic ones, arrays of them and pointers to them.
    pub variables: BTreeSet<String>,
    pub members: BTreeSet<String>,
    types: BTreeSet<String>,
}

impl Vocabulary {
    pub fn new(is_cpp: bool) -> Self {
        Self { is_cpp, ..Self::default() }
    }

    /// Those through which a macro or a declaration becomes atomic, or a statement has evidence.
    pub fn words(&self) -> impl Iterator<Item = &String> {
        let sets = [&self.pragma_macros, &self.variables, &self.members, &self.types];
        self.macros.keys().chain(sets.into_iter().flatten())
    }

    pub fn is_type(&self, word: &str) -> bool {
        let is_sized =
            |name: &str| ["int_least", "int_fast"].iter().any(|kind| name.trim_start_matches('u').starts_with(kind));
        let is_standard = |name| STANDARD_TYPES.contains(&name) || is_sized(name);
        // In C++ the standard names are classes, whose functions show in the debug information.
        word == "_Atomic"
            || !self.is_cpp && word.strip_prefix("atomic_").is_some_and(is_standard)
            || self.types.contains(word)
    }

    /// Whether it has learnt anything, after which files that it has seen may teach more.
    pub fn learn(&mut self, tokens: &Tokens) -> bool {
        let mut has_grown = false;
        for (directive, _) in &tokens.directives {
            if let [Token { text: "define", .. }, name, body @ ..] = &directive[..] {
                has_grown |= self.learn_macro(name.text, body);
            }
        }
        for (range, block) in tokens.statements() {
            let statement = &tokens.code[range];
            let is_typedef = statement.iter().any(|token| token.text == "typedef");
            for index in 0..statement.len() {
                let names = self.is_type(statement[index].text).then(|| declared(statement, index + 1));
                let set = match block {
                    _ if is_typedef => &mut self.types,
                    Block::Record if !self.is_cpp => &mut self.members,
                    _ => &mut self.variables,
                };
                names.into_iter().flatten().for_each(|name| has_grown |= set.insert(name.to_owned()));
            }
        }
        has_grown
    }

    fn learn_macro(&mut self, name: &str, body: &[Token]) -> bool {
        let has = |text| body.iter().any(|token| token.text == text);
        let mut has_grown = false;
        if has("_Pragma") && has("#") || body.iter().any(|token| self.pragma_macros.contains(token.text)) {
            has_grown |= self.pragma_macros.insert(name.to_owned());
        }
        let evidence = c::evidence(body, self);
        if evidence != Evidence::NONE {
            // The preprocessor may choose between several definitions.
            let known = self.macros.entry(name.to_owned()).or_default();
            has_grown |= *known | evidence != *known;
            *known |= evidence;
        } else if body.iter().any(|token| self.is_type(token.text)) {
            has_grown |= self.types.insert(name.to_owned());
        }
        has_grown
    }
}

/// The names that a declaration gives to the type that ends before `start`.
fn declared<'a>(statement: &[Token<'a>], start: usize) -> Vec<&'a str> {
    let mut names = Vec::new();
    let mut index = start;
    let mut name = None;
    while let Some(token) = statement.get(index) {
        match token.text {
            // `_Atomic(int)`, an attribute, or a function's parameters.
            "(" if text_at(statement, index + 1) != "*" => index = closing(statement, index),
            "," | ";" | "=" | "[" | ")" => {
                names.extend(name.take());
                index = find_outside_brackets(statement, index, &[",", ";"]);
                // A parameter after the comma has a type of its own.
                let next = (index + 1..).find(|&next| text_at(statement, next) != "*").unwrap_or(index);
                if text_at(statement, index) != "," || !matches!(text_at(statement, next + 1), "," | ";" | "=" | "[") {
                    break;
                }
            }
            _ if token.is_word() && text_at(statement, index + 1) != "(" => name = Some(token.text),
            _ => {}
        }
        index += 1;
    }
    // A parameter or a cast may have no name.
    let keywords = ["char", "short", "int", "long", "unsigned", "float", "double", "bool", "const", "volatile"];
    names.retain(|name| !keywords.contains(name));
    names
}
