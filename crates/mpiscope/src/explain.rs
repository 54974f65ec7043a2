//! `mpiscope explain`.

use analysis::{EXPLANATIONS, Explanation};
use anyhow::{Result, bail};

use crate::{Usage, output};

/// The Jaro-Winkler similarity from which a code counts as mistyped.
const LOOKS_ALIKE: f64 = 0.8;

pub fn explain(code: Option<&str>) -> Result<()> {
    let Some(typed) = code else {
        let width = EXPLANATIONS.iter().map(|known| known.code.len()).max().unwrap_or(0);
        let lines: Vec<String> =
            EXPLANATIONS.iter().map(|known| format!("{:width$}  {}", known.code, known.title)).collect();
        return output::print(&lines.join("\n"));
    };
    // `error[lost-message]:`, pasted from a report, works too.
    let code = typed.rsplit('[').next().unwrap_or(typed).trim_end_matches([']', ':']).to_lowercase().replace('_', "-");
    if let Some(known) = EXPLANATIONS.iter().find(|known| known.code == code) {
        return output::print(&format!("{}: {}\n\n{}", known.code, known.title, known.text.trim()));
    }
    let likeness =
        |known: &Explanation| strsim::jaro_winkler(known.code, &code) + f64::from(known.code.contains(&code));
    let nearest = EXPLANATIONS.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let hint =
        nearest.filter(|known| likeness(known) >= LOOKS_ALIKE).map(|known| format!("did you mean `{}`? ", known.code));
    bail!(Usage(format!(
        "no finding has the code `{typed}`; {}`mpiscope explain` lists them",
        hint.unwrap_or_default()
    )))
}
