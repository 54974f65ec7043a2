//! Random loops give the same results in copies, and log the bytes that a model of them accesses.

use std::collections::BTreeSet;
use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::library::{Library, call};
use crate::recorder::{range_of, record};

const BYTES: usize = 1 << 16;
/// The model follows these. The first three point into the memory, and the others are small.
const NAMES: [&str; 6] = ["rdi", "r13", "r9", "rcx", "r12", "r10"];
const WIDTHS: [(usize, &str); 4] = [(1, "al"), (2, "ax"), (4, "eax"), (8, "rax")];

#[derive(Clone, Debug)]
enum Action {
    Access {
        writes: bool,
        width: usize,
        base: usize,
        index: Option<(usize, i64)>,
        offset: i64,
    },
    AddConstant(usize, i64),
    /// To a pointer, a small one.
    AddRegister(usize, usize),
    /// From one pointer to another.
    Copy(usize, usize, i64),
    /// Sets the flags.
    Compare,
    /// Makes the result depend on them.
    AddCarry,
    /// Leaves the loop when so many turns are left.
    Break(usize),
    InOddTurns(Box<Action>),
}

fn action() -> impl Strategy<Value = Action> {
    let index = proptest::option::of((3..6_usize, prop::sample::select(vec![1_i64, 2, 4, 8])));
    let access =
        (any::<bool>(), 0..4_usize, 0..3_usize, index, -3..4_i64).prop_map(|(writes, width, base, index, offset)| {
            Action::Access { writes, width, base, index, offset: 4 * offset }
        });
    let simple = prop_oneof![
        8 => access,
        3 => (0..6_usize, -8..9_i64).prop_map(|(register, constant)| Action::AddConstant(register, constant)),
        1 => (0..3_usize, 3..6_usize).prop_map(|(pointer, small)| Action::AddRegister(pointer, small)),
        1 => (0..3_usize, 0..3_usize, -8..9_i64).prop_map(|(to, from, offset)| Action::Copy(to, from, offset)),
        1 => Just(Action::Compare),
        2 => Just(Action::AddCarry),
        1 => (1..5_usize).prop_map(Action::Break),
    ];
    (simple, 0..10).prop_map(|(action, chance)| if chance == 0 { Action::InOddTurns(Box::new(action)) } else { action })
}

fn assembly(action: &Action) -> String {
    match *action {
        Action::Access { writes, width, base, index, offset } => {
            let index = index.map_or(String::new(), |(index, scale)| format!("+ {scale} * {}", NAMES[index]));
            let (memory, value) = (format!("[{} {index} + {offset}]", NAMES[base]), WIDTHS[width].1);
            if writes {
                format!("mov {memory}, {value}")
            } else {
                format!("mov {value}, {memory}; lea rdx, [rax + 2 * rdx]")
            }
        }
        Action::AddConstant(register, constant) => format!("add {}, {constant}", NAMES[register]),
        Action::AddRegister(pointer, small) => format!("lea {0}, [{0} + {1}]", NAMES[pointer], NAMES[small]),
        Action::Copy(to, from, offset) => format!("lea {}, [{} + {offset}]", NAMES[to], NAMES[from]),
        Action::Compare => "cmp al, dl".to_owned(),
        Action::AddCarry => "seto r8b; adc rdx, r8".to_owned(),
        Action::Break(left) => format!("cmp rsi, {left}; je 3f"),
        Action::InOddTurns(ref action) => format!("test esi, 1; jz 2f; {}; 2:", assembly(action)),
    }
}

struct Model {
    registers: [i64; 6],
    /// Those read, and those written.
    bytes: [BTreeSet<usize>; 2],
}

impl Model {
    /// `None` if it leaves the loop.
    fn run(&mut self, action: &Action, left: usize) -> Option<()> {
        match *action {
            Action::Access { writes, width, base, index, offset } => {
                let at =
                    self.registers[base] + index.map_or(0, |(index, scale)| self.registers[index] * scale) + offset;
                self.bytes[usize::from(writes)].extend(at as usize..at as usize + WIDTHS[width].0);
            }
            Action::AddConstant(register, constant) => self.registers[register] += constant,
            Action::AddRegister(pointer, small) => self.registers[pointer] += self.registers[small],
            Action::Copy(to, from, offset) => self.registers[to] = self.registers[from] + offset,
            Action::Break(at) if at == left => return None,
            Action::InOddTurns(ref action) if left % 2 == 1 => return self.run(action, left),
            _ => {}
        }
        Some(())
    }
}

proptest! {
    #![proptest_config(Config { cases: 8, max_shrink_iters: 200, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn loops_agree_with_their_model(bodies in prop::collection::vec(prop::collection::vec(action(), 1..12), 1..200)) {
        let mut source = String::new();
        for (number, body) in bodies.iter().enumerate() {
            writeln!(source, ".globl loop{number}\nloop{number}: push r12; push r13; lea r13, [rdi + 100]; lea r9, [rdi - 300]").unwrap();
            source += "mov ecx, 0; mov r12d, 3; mov r10, -8; mov eax, 77; xor r8d, r8d; xor edx, edx\n1:\n";
            body.iter().for_each(|action| writeln!(source, "{}", assembly(action)).unwrap());
            source += "dec rsi; jnz 1b\n3: adc rax, rdx; pop r13; pop r12; ret\n";
        }
        let library = Library::assemble(&source);
        let initial = Vec::from_iter((0..BYTES).map(|index| (index * 37 / 5) as u8));
        for ((number, body), turns) in bodies.iter().enumerate().flat_map(|it| [(it, 1), (it, 4), (it, 9)]) {
            let middle = BYTES as i64 / 2;
            let mut model = Model { registers: [middle, middle + 100, middle - 300, 0, 3, -8], bytes: Default::default() };
            (1..=turns).rev().try_for_each(|left| body.iter().try_for_each(|action| model.run(action, left)));
            let (function, mut memory) = (library.symbol(&format!("loop{number}")), initial.clone());
            let result = call(function, &[memory.as_mut_ptr() as usize + BYTES / 2, turns]);
            let native = memory.clone();
            memory.copy_from_slice(&initial);
            let recording = record(function, &[memory.as_mut_ptr() as usize + BYTES / 2, turns]);
            prop_assert!(recording.result == result && memory == native, "{body:?}");
            recording.assert_exactly(&range_of(&memory), &model.bytes[0], &model.bytes[1], &format!("{body:?}"));
        }
    }
}
