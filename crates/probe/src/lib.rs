//! The library that records a rank's MPI calls.
