//! The real `mpiscope` on real MPI jobs. One binary, so that it is linked once.

mod commands;
mod puppet;
mod robustness;
mod signals;
mod support;
