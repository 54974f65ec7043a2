//! The replay, on logs written as the probe writes them.

mod faults;
mod logs;
mod random;
