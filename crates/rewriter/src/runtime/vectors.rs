//! Tells the routines in `vectors.s` which vector registers to keep from the host.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use crate::code::registers::Vectors;

/// x87, SSE, AVX and the three parts of AVX-512. The host leaves AMX alone.
const XSAVE_PARTS: u32 = 0b1110_0111;
/// Those parts end at 2,688.
const XSAVE_BYTES: usize = 3072;
const ALL: u8 = u8::MAX;

static HAS_AVX: AtomicBool = AtomicBool::new(false);
/// The most that any copy uses.
static USED: AtomicU8 = AtomicU8::new(Vectors::Xmm as u8);

std::arch::global_asm!(
    include_str!("vectors.s"),
    ymm = const Vectors::Ymm as u8,
    evex = const Vectors::Evex as u8,
    zmm = const Vectors::Zmm as u8,
    xsave_parts = const XSAVE_PARTS,
    xsave_bytes = const XSAVE_BYTES,
    has_avx = sym HAS_AVX,
    used = sym USED,
);

pub fn start() {
    HAS_AVX.store(is_x86_feature_detected!("avx"), Relaxed);
}

/// A function may have code for processors other than this one.
pub fn note_use(vectors: Vectors) {
    let can_be_moved = match vectors {
        Vectors::Xmm => true,
        Vectors::Ymm => is_x86_feature_detected!("avx"),
        Vectors::Evex | Vectors::Zmm => is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl"),
    };
    USED.fetch_max(if can_be_moved { vectors as u8 } else { ALL }, Relaxed);
}
