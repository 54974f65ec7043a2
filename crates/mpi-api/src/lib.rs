//! The MPI API as data.
