//! In these programs, the name of each function says what its access to `shared` is. `other` is never atomic.

use std::collections::BTreeSet;
use std::fs;

use mpiscope_symbols::{Atomicity, Atomics, SourceLine};
use record::Module;
use tempfile::TempDir;

use crate::{built, shell};

/// The instructions with an operand in memory, by function.
fn accesses(folder: &TempDir) -> Vec<(String, u64, String)> {
    let (mut function, mut found) = (String::new(), Vec::new());
    for line in shell(folder, "objdump -d --no-show-raw-insn solver").lines() {
        if let Some((_, name)) = line.strip_suffix(">:").and_then(|line| line.split_once('<')) {
            function = name.to_owned();
        } else if let Some((address, text)) = line.trim_start().split_once(":\t") {
            let is_access = text.contains('(') && !text.starts_with("lea") && !text.contains("nop");
            if is_access && !text.contains("(%rsp)") && !text.contains("(%rbp)") {
                found.push((function.clone(), u64::from_str_radix(address, 16).unwrap(), text.to_owned()));
            }
        }
    }
    found
}

/// What is locked or goes to `shared` must be as the function's name says, and so must something.
fn check(folder: &TempDir, module: &Module, build: &str) {
    let (mut atomics, accesses) = (Atomics::open(module), accesses(folder));
    let kinds = [
        ("_plain", Atomicity::Plain),
        ("_relaxed", Atomicity::RelaxedUpdate),
        ("_loads", Atomicity::Loads),
        ("_stores", Atomicity::Stores),
        ("_both", Atomicity::LoadsAndStores),
    ];
    let functions: BTreeSet<&String> = accesses.iter().map(|(function, ..)| function).collect();
    let mut checked = 0;
    for function in functions {
        let Some(&(_, expected)) = kinds.iter().find(|(name, _)| function.contains(name)) else { continue };
        let own = accesses.iter().filter(|(name, ..)| name == function);
        let found: Vec<_> = own.map(|(_, address, text)| (atomics.source(*address).atomicity, text)).collect();
        let must_be_atomic = |text: &str| text.starts_with("lock") || text.contains("<shared");
        let is_right = |&(atomicity, text): &(Atomicity, &String)| match () {
            () if must_be_atomic(text) => atomicity == expected,
            () if text.contains("<other") && text.contains("(%rip),%") && atomicity == Atomicity::Stores => true,
            () if text.contains("<other") => matches!(atomicity, Atomicity::Plain | Atomicity::RelaxedUpdate),
            () => true,
        };
        assert!(found.iter().all(is_right), "{build}: {function}: {found:#?}");
        let has_expected = found.iter().any(|&(atomicity, _)| atomicity == expected);
        // Without optimisation, outlined regions and the library's functions hold the access.
        let may_be_elsewhere = function.contains("reduction") || function.contains("call");
        assert!(has_expected || may_be_elsewhere, "{build}: {function}: {found:#?}");
        checked += 1;
    }
    assert!(checked >= 4, "{build}");
}

fn check_builds(compilers: &[&str], source: &str) {
    for compiler in compilers {
        for options in ["-O0 -g", "-O2 -g", "-O2 -gdwarf-4 -gz", "-O2 -g1"] {
            let build = format!("{compiler} {options} -fopenmp {source} -o solver");
            let (folder, module) = built(&build);
            check(&folder, &module, &build);
        }
    }
}

fn first_of(folder: &TempDir, module: &Module, function: &str) -> SourceLine {
    let is_wanted = |(name, _, text): &(String, u64, String)| name == function && text.contains("<shared");
    Atomics::open(module).source(accesses(folder).into_iter().find(is_wanted).unwrap().1)
}

#[test]
fn c() {
    check_builds(&["gcc", "clang"], "atomics.c");
}

#[test]
fn cpp() {
    check_builds(&["g++", "clang++"], "atomics.cpp");
}

#[test]
fn fortran() {
    check_builds(&["gfortran"], "atomics.f90");
    check_builds(&["gfortran"], "atomics.f");
}

#[test]
fn clang_combines_in_a_function_without_the_users_name() {
    for level in ["-O0", "-O2"] {
        let (folder, module) = built(&format!("clang {level} -g -fopenmp atomics.c -o solver"));
        let mut atomics = Atomics::open(&module);
        let mut locked = accesses(&folder);
        locked.retain(|(function, _, text)| function.contains("omp_outlined") && text.starts_with("lock"));
        assert!(locked.len() >= 2);
        assert!(locked.iter().all(|&(_, address, _)| atomics.source(address).atomicity == Atomicity::RelaxedUpdate));
    }
}

#[test]
fn the_librarys_own_functions_are_told_by_name() {
    let (folder, module) = built("g++ -g -fopenmp atomics.cpp -o solver");
    let mut atomics = Atomics::open(&module);
    for (part, expected) in [("6atomicIbE4load", Atomicity::Loads), ("6atomicIbE5store", Atomicity::Stores)] {
        let own = accesses(&folder).into_iter().filter(|(function, ..)| function.contains(part));
        assert_eq!(own.map(|(_, address, _)| atomics.source(address).atomicity).next_back(), Some(expected));
    }
    let release = accesses(&folder).into_iter().find(|(function, ..)| function.ends_with("10_M_releaseEv"));
    assert_eq!(atomics.source(release.unwrap().1).atomicity, Atomicity::Loads);
}

#[test]
fn other_encodings_read_the_same() {
    let recode = r"for f in atomics.*; do { printf '\357\273\277'; sed 's/$/\r/; s/    /\t/; s/@/\xe9/' $f; } > new; mv new $f; done";
    for build in ["gcc -g -fopenmp atomics.c -o solver", "gfortran -g -fopenmp atomics.f90 -o solver"] {
        let (folder, module) = built(&format!("{recode}; {build}"));
        check(&folder, &module, build);
    }
}

#[test]
fn a_separate_debug_file_is_found() {
    let split = "objcopy --only-keep-debug solver solver.debug; objcopy -g --add-gnu-debuglink=solver.debug solver";
    let (folder, module) = built(&format!("gcc -g -fopenmp atomics.c -o solver; {split}"));
    check(&folder, &module, split);
}

#[test]
fn without_its_source_nothing_is_known() {
    let (folder, module) = built("gcc -O2 -fopenmp atomics.c -o solver");
    assert_eq!(first_of(&folder, &module, "directive_loads"), SourceLine::default());

    let (folder, module) = built("gcc -O2 -g -fopenmp atomics.c -o solver");
    let known = first_of(&folder, &module, "directive_loads");
    assert_ne!(known.line, first_of(&folder, &module, "directive_stores").line);
    let unknown = SourceLine { atomicity: Atomicity::Unknown, ..known };
    shell(&folder, "touch -d '+1 minute' atomics.c");
    assert_eq!(first_of(&folder, &module, "directive_loads"), unknown);
    fs::remove_file(folder.path().join("atomics.c")).unwrap();
    assert_eq!(first_of(&folder, &module, "directive_loads"), unknown);
}

#[test]
fn it_can_move_between_threads() {
    let mut atomics = Atomics::open(&Module::default());
    assert_eq!(std::thread::spawn(move || atomics.source(1)).join().unwrap(), SourceLine::default());
}
