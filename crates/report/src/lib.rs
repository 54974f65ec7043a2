//! Reports as text and for other tools.

mod difference_data;
mod html;
mod json;
mod junit;
mod profile_data;
mod sarif;
mod text;

pub use difference_data::diff_json;
pub use html::{Sources, html, html_with_sources};
pub use json::json;
pub use junit::junit;
pub use profile_data::{profile_csv, profile_json};
pub use sarif::sarif;
pub use text::{Detail, diff_text, job_text, printable, profile_text, stacks_text, text};

/// What a finding's code stands for.
#[derive(Clone, Copy, Debug)]
pub struct Rule<'a> {
    pub code: &'a str,
    pub title: &'a str,
    /// Markdown that reads well as plain text. It is mpiscope's own, and trusted.
    pub text: &'a str,
}
