//! The scripts that a rerun's ranks are to follow, a file for each.
//!
//! A command may start many jobs, and no node knows which of them is which. So the scripts for one place in a
//! world are numbered, and an agent takes the lowest that is left.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;

use rustc_hash::FxHashMap;

use super::{Folder, log};
use crate::Place;
use crate::choices::Script;

pub(super) const SCRIPTS: &str = "scripts";

fn name(place: Place, turn: u32) -> String {
    format!("{}-{}-{turn}", place.size, place.rank)
}

impl Folder {
    /// In the order in which their processes started.
    pub fn write_scripts(&self, scripts: &[(Place, Script)]) -> io::Result<()> {
        let (folder, mut turns) = (self.path.join(SCRIPTS), FxHashMap::default());
        DirBuilder::new().mode(0o700).create(&folder)?;
        scripts.iter().try_for_each(|(place, script)| {
            let turn = turns.entry((place.size, place.rank)).and_modify(|turn| *turn += 1).or_insert(0);
            log::append(&folder.join(name(*place, *turn)), &script.encode())
        })
    }

    /// A script that is taken is renamed, which only one node can do, and then emptied.
    pub fn take_script(&self, place: Place) -> Option<Vec<u8>> {
        let folder = self.path.join(SCRIPTS);
        for name in (0..).map(|turn| name(place, turn)) {
            let taken = format!("{name}.taken");
            if fs::rename(folder.join(&name), folder.join(&taken)).is_ok() {
                let script = self.file_in(SCRIPTS, &taken).open().and_then(|file| file.read_all());
                let _ = log::open_to_write(&folder.join(taken), false).and_then(|file| file.set_len(0));
                return script.ok();
            } else if !folder.join(taken).exists() {
                break;
            }
        }
        None
    }
}
