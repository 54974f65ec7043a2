//! Resolves the calls of `mark` in programs that real compilers have built.

use std::fs;

use finding::Location;
use mpiscope_symbols::Symbolizer;
use record::{Frame, Module};
use tempfile::TempDir;

use crate::{built, shell};

const NO_BUILD_ID: &str = "-Wl,--build-id=none";
const SPLIT: &str = "objcopy --only-keep-debug solver solver.debug && strip solver \
                     && objcopy --add-gnu-debuglink=solver.debug solver";
const WITH_LINES: [&str; 2] = ["pack solver.c:4", "exchange solver.c:8"];

/// A program as it was when it ran.
struct Run {
    folder: TempDir,
    modules: [Module; 1],
    frames: Vec<Frame>,
}

fn c(flags: &str) -> String {
    format!("cc {flags} solver.c mark.o -o solver")
}

impl Run {
    fn of(build: &str) -> Self {
        let (folder, module) = built(build);
        let native = |line: &str| Frame::Native { module: 0, address: line.parse().unwrap() };
        let frames = shell(&folder, "./solver").lines().map(native).collect();
        Self { folder, modules: [module], frames }
    }

    fn then(self, script: &str) -> Self {
        shell(&self.folder, script);
        self
    }

    fn locations(&self, symbolizer: &Symbolizer) -> Vec<Location> {
        self.frames.iter().flat_map(|frame| symbolizer.resolve(&self.modules, frame)).collect()
    }

    fn places_by(&self, symbolizer: &Symbolizer) -> Vec<String> {
        let brief = |location: Location| {
            assert_eq!(location.module.as_deref(), Some("solver"));
            assert!(location.address.is_some());
            let function = location.function.unwrap_or("?".to_owned());
            match location.file.zip(location.line) {
                Some((file, line)) => format!("{function} {}:{line}", file.rsplit('/').next().unwrap()),
                None => function,
            }
        };
        self.locations(symbolizer).into_iter().map(brief).collect()
    }

    fn places(&self) -> Vec<String> {
        self.places_by(&Symbolizer::default())
    }
}

#[test]
fn inlined_calls_in_every_form_of_dwarf() {
    for flags in
        ["-O0 -g", "-O2 -g", "-O2 -gdwarf-4", "-O2 -g -gz", "-O2 -g -gsplit-dwarf", "-g -no-pie", "-O2 -g -flto"]
    {
        assert_eq!(Run::of(&c(flags)).places(), WITH_LINES, "{flags}");
    }
}

#[test]
fn a_location_has_its_column_and_text() {
    let run = Run::of(&c("-g"));
    let location = &run.locations(&Symbolizer::default())[0];
    assert_eq!(location.file.as_deref(), run.folder.path().canonicalize().unwrap().join("solver.c").to_str());
    assert_eq!((location.column, location.source.as_deref()), (Some(5), Some("    mark(); /* in pack */")));
}

#[test]
fn cpp_names_have_their_scopes_and_no_parameters() {
    let places = Run::of("c++ -O2 -g solver.cpp mark.o -o solver").places();
    assert_eq!(places, ["grid::(anonymous namespace)::Halo<double>::exchange solver.cpp:7"]);
}

#[test]
fn fortran_names_with_and_without_dwarf() {
    let places = |flags| Run::of(&format!("gfortran {flags} solver.f90 mark.o -o solver")).places();
    assert_eq!(places("-g"), ["halo::exchange solver.f90:8", "relax solver.f90:14", "solver solver.f90:21"]);
    assert_eq!(places(""), ["halo::exchange", "relax", "main program"]);
}

#[test]
fn without_dwarf_only_a_symbol_that_covers_the_address_counts() {
    assert_eq!(Run::of(&c("-O2")).places(), ["exchange"]);
    assert_eq!(Run::of(&c("-s -rdynamic")).places(), ["?"]);
    assert_eq!(Run::of(&c("-s -rdynamic -Dstatic= -fgnu89-inline")).places(), ["exchange"]);
}

#[test]
fn name_gives_the_symbol_alone() {
    let run = Run::of(&c("-g"));
    let location = Symbolizer::default().name(&run.modules, &run.frames[0]);
    assert_eq!((location.function.as_deref(), location.line), (Some("exchange"), None));
}

#[test]
fn a_debug_link_is_followed_and_checked() {
    for build_id in ["-Wl,--build-id", NO_BUILD_ID] {
        let run = Run::of(&format!("{} && {SPLIT}", c(&format!("-g {build_id}"))));
        assert_eq!(run.places(), WITH_LINES);
        let run = run.then("mkdir .debug && mv solver.debug .debug");
        assert_eq!(run.places(), WITH_LINES);
        assert_eq!(run.then(&format!("cc -O1 -g {build_id} solver.c mark.o -o .debug/solver.debug")).places(), ["?"]);
    }
}

#[test]
fn what_dwz_has_moved_is_found() {
    let run = Run::of(&format!("{} && cp solver twin && dwz -m shared.debug solver twin", c("-g")));
    assert_eq!(run.places(), WITH_LINES);
}

#[test]
fn lines_outlive_the_dwo_files() {
    assert_eq!(Run::of(&c("-g -gsplit-dwarf")).then("rm *.dwo").places(), ["exchange solver.c:4"]);
}

#[test]
fn a_rebuilt_program_yields_no_line_unless_it_was_pinned() {
    for flags in ["-g -Wl,--build-id".to_owned(), format!("-g {NO_BUILD_ID}")] {
        let (run, pinned) = (Run::of(&c(&flags)), Symbolizer::default());
        pinned.pin(&run.modules[0]);
        let run = run.then(&format!("rm solver && sed -i '1i int added;' solver.c && {}", c(&flags)));
        assert_eq!(run.places(), ["?"]);
        assert_eq!(run.places_by(&pinned), WITH_LINES);
    }
}

#[test]
fn a_file_that_is_cut_while_mapped_is_left_alone() {
    let mut run = Run::of("gfortran -g solver.f90 mark.o -o solver");
    let symbolizer = Symbolizer::default();
    assert_eq!(symbolizer.resolve(&run.modules, &run.frames.remove(0))[0].line, Some(8));
    assert_eq!(run.then(": > solver").places_by(&symbolizer), ["relax", "main program"]);
}

#[test]
fn missing_and_foreign_files_yield_the_address() {
    for damage in ["rm solver", "echo text > solver", "truncate -s 900 solver", "rm solver && mkfifo solver"] {
        assert_eq!(Run::of(&c("-g")).then(damage).places(), ["?"], "{damage}");
    }
}

#[test]
fn an_edited_source_is_not_quoted() {
    let run = Run::of(&c("-g")).then("touch -d tomorrow solver.c");
    let location = &run.locations(&Symbolizer::default())[0];
    assert_eq!((location.line, &location.source), (Some(4), &None));
}

#[test]
fn script_lines_are_quoted_fit_for_a_terminal() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("solver.py");
    fs::write(&file, [b"\xef\xbb\xbffirst\r\n\tcaf\xe9\x1b[0m\r\n", &[b'x'; 9000][..]].concat()).unwrap();
    let source = |line| {
        let frame = Frame::Script { file: file.to_str().unwrap().to_owned(), function: "step".to_owned(), line };
        Symbolizer::default().resolve(&[], &frame).remove(0).source
    };
    let expected = [None, Some("first".to_owned()), Some("\tcaf\u{fffd} [0m".to_owned()), Some("x".repeat(400)), None];
    assert_eq!([0, 1, 2, 3, 4].map(source), expected);
}
