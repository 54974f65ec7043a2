//! The live heap blocks and where they were allocated, for whoever stands in for the allocator.

pub mod blocks;
pub mod paths;
