//! The server over a real socket, on synthetic traces. The page's tests are in `tests/browser`.

mod access;
mod answers;
mod caching;
mod support;
