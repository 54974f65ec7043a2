//! C and C++ as tokens, without comments.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

#[derive(Default)]
pub struct Tokens<'a> {
    pub code: Vec<Token<'a>>,
    /// What follows each `#`, and the index of the code that comes next.
    pub directives: Vec<(Vec<Token<'a>>, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Block {
    File,
    Record,
    Function,
}

impl Token<'_> {
    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }
}

impl<'a> Tokens<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut tokens = Self::default();
        let (mut rest, mut line, mut is_first, mut is_in_directive) = (text, 1, true, false);
        while !rest.is_empty() {
            let (length, is_token) = next(rest);
            let (text, after) = rest.split_at(length);
            if text == "\n" {
                (is_first, is_in_directive) = (true, false);
            } else if text == "#" && is_first {
                tokens.directives.push((Vec::new(), tokens.code.len()));
                is_in_directive = true;
            } else if is_token {
                let directive = tokens.directives.last_mut().filter(|_| is_in_directive);
                directive.map_or(&mut tokens.code, |(directive, _)| directive).push(Token { text, line });
            }
            is_first &= !is_token;
            line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
            rest = after;
        }
        tokens
    }

    /// Simple statements, declarations and the heads of blocks and loops, each with the kind of block around it.
    pub fn statements(&self) -> Vec<(Range<usize>, Block)> {
        let (mut statements, mut outer) = (Vec::new(), Vec::new());
        let (mut start, mut depth, mut block) = (0, 0u32, Block::File);
        for (index, token) in self.code.iter().enumerate() {
            let (so_far, around) = (&self.code[start..index], block);
            let ends = match token.text {
                "(" => {
                    depth += 1;
                    false
                }
                ")" => {
                    depth = depth.saturating_sub(1);
                    depth == 0 && matches!(text_at(so_far, 0), "if" | "for" | "while" | "switch")
                }
                "{" => {
                    outer.push((depth, block));
                    (depth, block) = (0, opened_by(so_far, block));
                    true
                }
                "}" => {
                    (depth, block) = outer.pop().unwrap_or((0, Block::File));
                    true
                }
                ";" | "else" => depth == 0,
                _ => false,
            };
            if ends || index + 1 == self.code.len() {
                statements.push((start..index + 1, around));
                start = index + 1;
            }
        }
        statements
    }
}

fn opened_by(head: &[Token], around: Block) -> Block {
    let has = |words: &[&str]| head.iter().any(|token| words.contains(&token.text));
    let names_record =
        |pair: &[Token]| pair[0].text == "struct" && (pair[1].text == "alignas" || pair[1].text == "__attribute__");
    match () {
        () if head.windows(2).any(names_record) => Block::Record,
        () if has(&[")", "]", "="]) => Block::Function,
        () if has(&["struct", "union", "class"]) => Block::Record,
        () if has(&["namespace", "extern"]) => around,
        () => Block::Function,
    }
}

/// Empty beyond either end.
pub fn text_at<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    tokens.get(index).map_or("", |token| token.text)
}

/// The index of the first of `ends` from `start` on that is outside brackets, or of a bracket that closes an earlier one.
pub fn find_outside_brackets(tokens: &[Token], start: usize, ends: &[&str]) -> usize {
    let mut depth = 0;
    let is_end = |token: &Token| {
        let is_end = depth == 0 && ends.contains(&token.text);
        depth += i32::from(matches!(token.text, "(" | "[" | "{")) - i32::from(matches!(token.text, ")" | "]" | "}"));
        is_end || depth < 0
    };
    tokens.iter().skip(start).position(is_end).map_or(tokens.len(), |offset| start + offset)
}

/// The index of the bracket that closes the one at `open`.
pub fn closing(tokens: &[Token], open: usize) -> usize {
    find_outside_brackets(tokens, open + 1, &[])
}

/// The length of what comes first, and whether it is a token.
fn next(text: &str) -> (usize, bool) {
    let run = |belongs: fn(u8) -> bool| text.bytes().position(|byte| !belongs(byte)).unwrap_or(text.len());
    let through = |end: &str, from: usize| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    match text.as_bytes() {
        [b'\n', ..] => (1, false),
        [b' ' | b'\t' | b'\r' | b'\x0c', ..] => (run(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\x0c')), false),
        [b'\\', b'\n', ..] | [b'\\', b'\r', b'\n', ..] => (through("\n", 1), false),
        [b'/', b'*', ..] => (through("*/", 2), false),
        [b'/', b'/', ..] => (up_to(text, b'\n'), false),
        [b'R', b'"', ..] => {
            let delimiter = text[2..].split('(').next().filter(|delimiter| delimiter.len() <= 16);
            (delimiter.map_or(1, |delimiter| through(&format!("){delimiter}\""), 2)), true)
        }
        [quote @ (b'"' | b'\''), ..] => {
            let end = up_to(text, *quote);
            (end + usize::from(text.as_bytes().get(end) == Some(quote)), true)
        }
        [b'0'..=b'9', ..] => (run(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'\'')), true),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_' | 128.., ..] => {
            (run(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 128), true)
        }
        [b'-', b'>' | b'-', ..] | [b'+', b'+', ..] | [b':', b':', ..] | [b'&', b'&', ..] => (2, true),
        [b'=' | b'!' | b'<' | b'>' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^', b'=', ..] => (2, true),
        _ => (1, true),
    }
}

/// Where `end` or the line's end is, unless a backslash comes before it.
fn up_to(text: &str, end: u8) -> usize {
    let mut is_escaped = false;
    let is_end = |byte| {
        let is_end = !is_escaped && (byte == end || byte == b'\n');
        is_escaped = if is_escaped { byte == b'\r' } else { byte == b'\\' };
        is_end
    };
    text.bytes().skip(1).position(is_end).map_or(text.len(), |offset| offset + 1)
}
