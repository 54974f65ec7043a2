//! Python frames.

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lines {}

impl Lines {
    pub fn frames(&self) -> Vec<record::Frame> {
        Vec::new()
    }
}

pub fn is_loaded() -> bool {
    false
}
pub fn current_lines(_caller_is_mpi4py: bool) -> Option<Lines> {
    None
}
