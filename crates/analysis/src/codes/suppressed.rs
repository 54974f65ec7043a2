use finding::{Finding, Severity, counted};

use super::Explanation;

pub const EXPLANATION: Explanation = Explanation {
    code: "suppressed",
    title: "findings were left out, as a suppression file asks",
    text: "\
Rules that were given with `--suppress` cover these findings, so they neither show nor count towards the exit
status. Run the check without the file to see them. Hangs and crashes are never suppressed.",
};

pub fn finding(count: usize) -> Finding {
    EXPLANATION.finding(Severity::Note, &[], format!("{} suppressed", counted(count as u64, "finding")))
}
