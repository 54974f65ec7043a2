//! Runs the functions of `programs` as they are and in copies, and compares their results and their logs.
#![cfg(target_arch = "x86_64")]

mod control;
mod library;
mod logging;
mod modules;
mod ordering;
mod random;
mod recorder;
mod vectors;
