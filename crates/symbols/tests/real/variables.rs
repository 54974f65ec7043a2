//! Names what programs pass to `show`.

use mpiscope_symbols::{Kind, Symbolizer, Type, Variable};
use record::memory::{Spot, StackSpot};

use crate::{built, shell};

const FORMS: [&str; 5] = ["-O0 -g", "-O2 -gdwarf-5", "-O2 -gdwarf-4", "-O0 -gdwarf-4 -no-pie", "-O2 -g -gz"];

fn shown(compile: &str) -> Vec<Option<Variable>> {
    let (folder, module) = built(&format!("cc -c show.c && {compile} show.o -o solver"));
    let (modules, symbolizer) = ([module], Symbolizer::default());
    let spot = |line: &str| match line.split(' ').map(|number| number.parse().unwrap()).collect::<Vec<i64>>()[..] {
        [call, from_cfa, from_sp, from_fp] => {
            Spot::Stack(StackSpot { module: 0, call: call as u64, from_cfa, from_sp, from_fp: Some(from_fp) })
        }
        ref address => Spot::Static { module: 0, address: address[0] as u64 },
    };
    shell(&folder, "./solver").lines().map(|line| symbolizer.variable(&modules, &spot(line))).collect()
}

fn shape(layout: &Type) -> String {
    match &layout.kind {
        Kind::Scalar(class) => format!("{class:?}{}", layout.size.unwrap()),
        Kind::Pointer(target) => format!("*{}", target.as_deref().map(shape).unwrap_or_default()),
        Kind::Descriptor(element) => format!("&{}", shape(element)),
        Kind::Array(_) => format!("[{}]", shape(layout.element())),
        Kind::Record(members) => {
            let member = |member: &mpiscope_symbols::Member| format!("{}:{}", member.offset, shape(&member.layout));
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(" "))
        }
        Kind::Opaque => "?".into(),
    }
}

fn brief(compile: &str) -> Vec<String> {
    let brief = |Variable { name, offset, size, layout, .. }| {
        format!("{name}+{offset}/{size} {}", layout.as_ref().map_or("untyped".into(), shape))
    };
    shown(compile).into_iter().map(|variable| variable.map_or("unknown".into(), brief)).collect()
}

#[test]
fn c_variables_from_both_compilers() {
    let builds = ["gcc", "clang"].into_iter().flat_map(|compiler| FORMS.map(|flags| format!("{compiler} {flags}")));
    for build in builds.chain(["gcc -O2 -g -flto".into()]) {
        let expected = [
            "grid+28/80 [Real4]",
            "tracer+8/32 {0:Integer4 8:[Real8]}",
            "counter+0/8 Integer8",
            "list+4/12 untyped",
            "local+16/32 {0:Integer4 8:[Real8]}",
            "either+0/4 ?",
            "pointer+0/8 *Real8",
            "halo+2/12 [Integer2]",
            "pushed+0/24 [Real8]",
        ];
        assert_eq!(brief(&format!("{build} variables.c")), expected, "{build}");
    }
}

#[test]
fn cpp_variables_from_both_compilers() {
    for build in ["g++ -O0 -g", "g++ -O2 -gdwarf-4", "clang++ -O0 -g", "clang++ -O2 -g"] {
        let expected = ["origin+4/8 {0:{0:Integer4} 4:Real4}", "count+0/4 Integer4", "point+16/24 {0:[Real8]}"];
        assert_eq!(brief(&format!("{build} variables.cpp")), expected, "{build}");
    }
}

#[test]
fn fortran_variables_and_shared_storage() {
    for flags in FORMS {
        let found = brief(&format!("gfortran {flags} variables.f90"));
        let expected =
            ["density+8/120 [Real8]", "chosen+4/12 {0:Integer4 4:Complex8}", "kept+0/28 [Real4]", "shared+4/8 untyped"];
        assert_eq!(found[..4], expected, "{flags}");
        for equivalenced in &found[4..] {
            assert!(equivalenced.ends_with("/32 untyped") || equivalenced == "unknown", "{flags}: {equivalenced}");
        }
    }
}

#[test]
fn a_shared_slot_has_no_type_and_all_its_size() {
    for compiler in ["gcc", "clang"] {
        assert_eq!(brief(&format!("{compiler} -O2 -g slots.c")), ["small+0/512 untyped", "large+0/512 untyped"]);
    }
}

#[test]
fn only_optimised_frames_may_lend_their_slots() {
    for (build, expected) in
        [("gcc -fno-stack-protector", false), ("gcc -O2", true), ("clang", false), ("clang -O2", true)]
    {
        assert_eq!(shown(&format!("{build} -g variables.c"))[4].as_ref().unwrap().may_be_lent, expected, "{build}");
    }
}

#[test]
fn a_variable_has_its_declaration() {
    for compiler in ["gcc", "clang"] {
        let declared = shown(&format!("{compiler} -g variables.c")).swap_remove(0).unwrap().declared;
        assert_eq!((declared.line, declared.source.as_deref()), (Some(8), Some("float grid[4][5];")));
    }
}

#[test]
fn without_debug_information_static_variables_have_their_size() {
    let found = brief("gcc -O2 variables.c");
    assert_eq!([&found[0], &found[1], &found[4]], ["grid+28/80 untyped", "tracer+8/32 untyped", "unknown"]);
    assert!(shown("gcc -s variables.c").iter().all(Option::is_none));
}
