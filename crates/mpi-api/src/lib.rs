//! The MPI API as data: procedures, the binary interfaces of MPI libraries, and which shared
//! libraries belong to MPI.

pub mod abi;
pub mod constants;
pub mod modules;
mod procedures;
pub mod tool;

pub use procedures::{Direction, Parameter, Procedure, base_name, procedures};
