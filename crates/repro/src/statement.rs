//! A line of C with holes for its numbers.

use smallvec::SmallVec;

/// The holes. The last two take [`NOBODY`] too.
pub const NUMBER: char = '@';
pub const PEER: char = '#';
pub const COLOUR: char = '?';

/// `MPI_PROC_NULL` or `MPI_UNDEFINED`. It is the left neighbour of rank 0.
pub const NOBODY: i32 = -1;

/// The text is always mpiscope's own: nothing that a run holds gets into it but numbers.
#[derive(Default)]
pub struct Statement {
    /// Stands for the program's line. Statements of different lines are not folded into each other.
    pub line: u32,
    pub text: String,
    pub numbers: SmallVec<[i32; 8]>,
}

impl Statement {
    pub fn new(text: &str, numbers: &[i32]) -> Self {
        Self { text: String::with_capacity(128), ..Self::default() }.with(text, numbers)
    }

    pub fn with(mut self, text: &str, numbers: &[i32]) -> Self {
        self.text += text;
        self.numbers.extend_from_slice(numbers);
        self
    }

    pub fn then(self, other: &Self) -> Self {
        self.with(&other.text, &other.numbers)
    }
}
