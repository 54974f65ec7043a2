//! The library that `mpiscope races` preloads beside the probe.
#![cfg(target_arch = "x86_64")]
