//! Stacks of the calling process, without ptrace.
