//! What an OpenMP directive says of atomics, in any language.

use super::evidence::Evidence;

#[derive(Clone, Copy, PartialEq)]
pub enum Directive {
    Atomic {
        evidence: Evidence,
        has_block: bool,
    },
    EndAtomic,
    Reduction,
    /// It orders relaxed atomics, yet takes no instruction.
    UnseenOrder,
    Other,
}

impl Directive {
    /// `text` follows `omp`. Blanks mean nothing in fixed-form Fortran, so none is relied on.
    pub fn parse(text: &str) -> Self {
        let whole: String = text.chars().filter(|character| !character.is_whitespace()).collect();
        let whole = whole.to_ascii_lowercase();
        let clauses = without_arguments(&whole);
        let has = |words: &[&str]| words.iter().any(|word| clauses.contains(word));
        let is_ordered = has(&["seq_cst", "acq_rel", "release", "acquire"]);
        if clauses.starts_with("atomic") {
            let evidence = match () {
                () if has(&["read"]) => Evidence::LOAD,
                () if has(&["write"]) => Evidence::STORE,
                () if is_ordered => Evidence::ORDERED_UPDATE,
                () => Evidence::RELAXED_UPDATE,
            };
            return Self::Atomic { evidence, has_block: has(&["capture", "compare"]) };
        }
        match () {
            () if clauses.starts_with("endatomic") => Self::EndAtomic,
            () if clauses.starts_with("flush") && is_ordered => Self::UnseenOrder,
            () if has(&["atomic_default_mem_order"]) && !whole.contains("(relaxed)") => Self::UnseenOrder,
            () if has(&["reduction("]) && !clauses.starts_with("declare") => Self::Reduction,
            () => Self::Other,
        }
    }

    pub fn evidence(self) -> Evidence {
        match self {
            Self::Atomic { evidence, .. } => evidence,
            Self::Reduction => Evidence::REDUCTION,
            _ => Evidence::NONE,
        }
    }
}

fn without_arguments(text: &str) -> String {
    let mut depth = 0;
    let is_outside = |character: &char| {
        let was_outside = depth == 0;
        depth += i32::from(*character == '(') - i32::from(*character == ')');
        was_outside
    };
    text.chars().filter(is_outside).collect()
}
