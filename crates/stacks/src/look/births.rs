//! Tells MPI's own threads from the program's, by when they appear.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::task;

struct Births {
    /// The threads that were there when the initialisation under way began.
    before: Option<Vec<u32>>,
    born: Vec<u32>,
}

fn births() -> MutexGuard<'static, Births> {
    static BIRTHS: Mutex<Births> = Mutex::new(Births { before: None, born: Vec::new() });
    BIRTHS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn begin() {
    // With no list, every thread would seem new.
    let before = Some(task::all()).filter(|all| !all.is_empty());
    births().before = before;
}

pub fn end() {
    born_in_init(&task::all());
    births().before = None;
}

/// `alive` is all threads, since a later thread may get the id of one that has ended.
pub fn born_in_init(alive: &[u32]) -> Vec<u32> {
    let mut births = births();
    let is_born = |tid: &u32| births.born.contains(tid) || births.before.as_ref().is_some_and(|old| !old.contains(tid));
    births.born = alive.iter().copied().filter(is_born).collect();
    births.born.clone()
}
