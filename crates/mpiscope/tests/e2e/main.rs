//! The real `mpiscope` on real MPI jobs. One binary, so that it is linked once.

mod case;
mod cases;
mod check;
mod ci;
mod clusters;
mod commands;
mod debug;
mod exec;
mod export;
mod manual;
mod matrix;
mod pack;
mod programs;
mod puppet;
#[cfg(target_arch = "x86_64")]
mod races;
mod repro;
mod robustness;
mod signals;
mod stress;
mod support;
mod trace;
mod unobservable;
mod vars;
mod view;
