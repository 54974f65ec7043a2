//! Hands a rank of a rerun the script that it has asked for.

use record::choices::Exchange;
use record::folder::Folder;

#[derive(Default)]
pub struct Prompter {
    script: Option<Vec<u8>>,
}

impl Prompter {
    /// Returns whether the rank still waits for a part of it.
    pub fn serve(&mut self, exchange: &Exchange, folder: &Folder) -> bool {
        let Some(place) = exchange.wanted_script() else { return false };
        // An earlier agent may have answered.
        if exchange.script.steps() == 0 {
            let script = self.script.insert(folder.take_script(place).unwrap_or_default());
            exchange.script.count(script.len() as u64 + 1);
        }
        self.script.take_if(|script| exchange.script.offer(script));
        self.script.is_some()
    }
}
