//! Reports as a user sees them. `UPDATE_EXPECT=1 cargo test` rewrites the expected text; read it before committing.

mod html;
mod json;
mod junit;
mod samples;
mod sarif;
mod snippets;
mod text;
