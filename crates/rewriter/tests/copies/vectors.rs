//! Masked instructions, gathers and scatters log their active elements.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::library::{Library, call};
use crate::recorder::{bytes_of, range_of, record};

const INDICES: [i32; 16] = [5, -3, 9, 9, 0, 31, -17, 2, 40, 41, 42, 7, -1, 12, 60, 1];
/// In bytes, the offset of the operand within the memory.
const MIDDLE: usize = 512;

#[derive(Clone, Copy)]
enum Elements {
    InPlace,
    Compressed,
    Indexed,
    FirstIfAny,
    All,
}
use Elements::*;

/// An instruction, whether it writes, its elements' count and size, and which of them it accesses.
type Case = (&'static str, bool, usize, usize, Elements);

/// `ymm1` has the mask for elements of 4 bytes and `ymm3` for 8, and `ymm2` has the indices.
const AVX2: [Case; 5] = [
    ("vmaskmovps ymm0, ymm1, [rdi]", false, 8, 4, InPlace),
    ("vpmaskmovq [rdi], ymm3, ymm2", true, 4, 8, InPlace),
    ("vpgatherdd ymm0, [rdi + 4 * ymm2], ymm1", false, 8, 4, Indexed),
    ("vgatherdpd ymm0, [rdi + 8 * xmm2], ymm3", false, 4, 8, Indexed),
    ("vpmovsxdq ymm2, xmm2; vgatherqps xmm0, [rdi + 4 * ymm2], xmm1", false, 4, 4, Indexed),
];

/// `k1` has the mask, and `zmm18` the indices.
const AVX512: [Case; 12] = [
    ("vmovdqu8 zmm0{k1}{z}, [rdi]", false, 64, 1, InPlace),
    ("vmovupd [rdi]{k1}, zmm18", true, 8, 8, InPlace),
    ("vaddps ymm0{k1}, ymm2, [rdi]", false, 8, 4, InPlace),
    ("vpmovdw [rdi]{k1}, zmm18", true, 16, 2, InPlace),
    ("vmovsd xmm0{k1}, [rdi]", false, 1, 8, InPlace),
    ("vpcompressd [rdi]{k1}, zmm18", true, 16, 4, Compressed),
    ("vexpandpd zmm0{k1}, [rdi]", false, 8, 8, Compressed),
    ("vaddpd zmm0{k1}, zmm18, [rdi]{1to8}", false, 8, 8, FirstIfAny),
    ("vpermd zmm0{k1}, zmm18, [rdi]", false, 16, 4, All),
    ("vpgatherdd zmm0{k1}, [rdi + 4 * zmm18]", false, 16, 4, Indexed),
    ("vscatterdpd [rdi + 8 * ymm18]{k1}, zmm18", true, 8, 8, Indexed),
    ("vpgatherdd xmm0{k1}, [rdi + 4 * xmm18]", false, 4, 4, Indexed),
];

fn expected((_, _, count, size, elements): Case, mask: usize) -> BTreeSet<usize> {
    let active = (0..count).filter(|element| mask >> element & 1 != 0);
    let elements: Vec<isize> = match elements {
        InPlace => active.map(|element| element as isize).collect(),
        Compressed => (0..active.count() as isize).collect(),
        Indexed => active.map(|element| INDICES[element] as isize).collect(),
        FirstIfAny => active.take(1).map(|_| 0).collect(),
        All => (0..count as isize).collect(),
    };
    bytes_of(elements.into_iter().map(|element| (MIDDLE / size).wrapping_add_signed(element)), size)
}

fn check(cases: &[Case], setup: &str) {
    let mut source = String::new();
    for (number, (instruction, ..)) in cases.iter().enumerate() {
        writeln!(source, ".globl case{number}\ncase{number}: vpxor xmm0, xmm0, xmm0; {setup}; {instruction}").unwrap();
        source += "vmovups [rcx], ymm0; vzeroupper; ret\n";
    }
    let library = Library::assemble(&source);
    for (number, &case) in cases.iter().enumerate() {
        for mask in [0, 1, 0b110, 0x8000_0000_0001_a5c8, usize::MAX] {
            let function = library.symbol(&format!("case{number}"));
            let signs = Vec::from_iter((0..8).map(|element| -((mask >> element & 1) as i32)));
            let (mut native, mut native_signs) = (Vec::from_iter((0..1024).map(|index| index as u8)), signs.clone());
            let (mut copied, mut copied_signs) = (native.clone(), signs);
            let arguments = |memory: &mut [u8], signs: &mut [i32]| {
                [memory.as_mut_ptr() as usize + MIDDLE, mask, INDICES.as_ptr() as usize, signs.as_mut_ptr() as usize]
            };
            call(function, &arguments(&mut native, &mut native_signs));
            let recording = record(function, &arguments(&mut copied, &mut copied_signs));
            assert!(copied == native && copied_signs == native_signs, "{} under {mask:#x}", case.0);
            assert_eq!(recording.bytes(case.1, &range_of(&copied)), expected(case, mask), "{} under {mask:#x}", case.0);
            assert!(recording.bytes(!case.1, &range_of(&copied)).is_empty());
        }
    }
}

#[test]
fn avx2() {
    if is_x86_feature_detected!("avx2") {
        check(&AVX2, "vmovdqu ymm1, [rcx]; vpmovsxdq ymm3, xmm1; vmovdqu ymm2, [rdx]");
    }
}

#[test]
fn avx512() {
    if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl") {
        check(&AVX512, "kmovq k1, rsi; vmovdqu32 zmm18, [rdx]; vmovdqu ymm2, [rdx]");
    }
}

#[test]
fn the_host_does_not_change_vector_registers() {
    let (has_avx, has_avx512) = (is_x86_feature_detected!("avx"), is_x86_feature_detected!("avx512vl"));
    let moves = [
        ("movups", "xmm7", 16, true),
        ("vmovups", "ymm15", 32, has_avx),
        ("vmovups", "ymm16", 32, has_avx512),
        ("kmovw", "k1", 2, has_avx512),
        ("vmovups", "zmm3", 64, has_avx512),
        ("vmovups", "zmm16", 64, has_avx512),
    ];
    for (instruction, register, bytes, _) in moves.into_iter().filter(|it| it.3) {
        let code = format!(
            ".globl keep\nkeep: {instruction} {register}, [rdi]; mfence; {instruction} [rsi], {register}; ret\n"
        );
        let (from, mut to) = ([7_u8; 64], [0_u8; 64]);
        record(Library::assemble(&code).symbol("keep"), &[from.as_ptr() as usize, to.as_mut_ptr() as usize]);
        assert_eq!(to[..bytes], from[..bytes], "{register}");
    }
}
