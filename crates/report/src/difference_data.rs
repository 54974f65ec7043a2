//! How two runs differ, for scripts. Its keys are a contract, described in docs/repro.md.

use finding::difference::Comparison;
use serde::Serialize;

const FORMAT_VERSION: u32 = 1;

pub fn diff_json(comparison: &Comparison) -> String {
    #[derive(Serialize)]
    struct Versioned<'a> {
        format_version: u32,
        #[serde(flatten)]
        comparison: &'a Comparison,
    }
    serde_json::to_string_pretty(&Versioned { format_version: FORMAT_VERSION, comparison })
        .expect("its keys are strings")
}
