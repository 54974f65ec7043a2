//! Reports as a user sees them. `UPDATE_EXPECT=1 cargo test` rewrites the expected text; read it before committing.

mod json;
mod samples;
mod snippets;
mod text;
