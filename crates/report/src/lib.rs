//! Reports as text and for other tools.

mod json;
mod text;

pub use json::json;
pub use text::{Detail, job_text, printable, text};
