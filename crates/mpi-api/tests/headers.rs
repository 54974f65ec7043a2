//! Checks each ABI table against the `mpi.h` of the libraries that `MPISCOPE_TEST_MPIS` names.

use std::fmt::Write;
use std::process::Command;

use mpiscope_mpi_api::abi::{self, Abi, AbiKind, LARGEST_STATUS, LONGEST_VERSION, Predefined};
use mpiscope_mpi_api::constants::{ASSERTIONS, Constants, FILE_MODES, NAMED};
use mpiscope_mpi_api::tool::{self, Names, ToolConstants};

const NAMED_TYPES: &str = "DATATYPE_NULL CHAR SIGNED_CHAR UNSIGNED_CHAR BYTE WCHAR SHORT UNSIGNED_SHORT INT UNSIGNED \
    LONG UNSIGNED_LONG LONG_LONG UNSIGNED_LONG_LONG FLOAT DOUBLE LONG_DOUBLE PACKED AINT OFFSET COUNT C_BOOL INT8_T \
    INT16_T INT32_T INT64_T UINT8_T UINT16_T UINT32_T UINT64_T C_FLOAT_COMPLEX C_DOUBLE_COMPLEX CXX_BOOL FLOAT_INT \
    DOUBLE_INT LONG_INT SHORT_INT 2INT LONG_DOUBLE_INT INTEGER REAL DOUBLE_PRECISION COMPLEX DOUBLE_COMPLEX LOGICAL \
    CHARACTER 2INTEGER 2REAL 2DOUBLE_PRECISION INTEGER4 INTEGER8 REAL4 REAL8";

/// Evaluates C expressions under an MPI's own header, to unsigned words.
fn evaluate(mpi: &str, expressions: &[String]) -> Vec<usize> {
    let mut source = "#include <mpi.h>\n#include <stddef.h>\n#include <stdio.h>\n\
        #define HANDLE(h) (sizeof(h) == sizeof(int) ? (size_t)(unsigned)(size_t)(h) : (size_t)(h))\n\
        #if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION > 0\n#define FAMILY 0\n\
        #elif defined(OPEN_MPI)\n#define FAMILY 1\n#else\n#define FAMILY 2\n#endif\n\
        int main(void) {\n"
        .to_owned();
    for expression in expressions {
        writeln!(source, "printf(\"%zu\\n\", (size_t)({expression}));").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let (file, program) = (folder.path().join("values.c"), folder.path().join("values"));
    std::fs::write(&file, source + "}\n").unwrap();
    let run = |command: &mut Command| {
        let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    run(Command::new(format!("mpicc.{mpi}")).arg("-w").arg(&file).arg("-o").arg(&program));
    run(&mut Command::new(program)).lines().map(|line| line.parse().unwrap()).collect()
}

/// Pairs each variable with the name in `mpi.h` that it is called after.
macro_rules! named {
    ($($field:ident)*) => { [$((format!("MPI_{}", stringify!($field).to_uppercase()), $field)),*] };
}

fn is_handle(name: &str, handle: Predefined) -> String {
    match handle {
        Predefined::Value(value) => format!("HANDLE({name}) == {value:#x}"),
        Predefined::AddressOf(symbol) => format!("(void *){name} == &{}", symbol.to_str().unwrap()),
    }
}

/// The same as [`claims`], for the constants of `check`.
fn further_claims(kind: AbiKind, version: usize, is_intel: bool) -> Vec<String> {
    let Constants {
        in_place,
        tag_ub_key: tag_ub,
        bsend_overhead,
        lock_shared,
        order_c,
        order_fortran,
        seek: [seek_set, seek_cur, seek_end],
        assertions,
        file_modes,
    } = if is_intel { Constants::of_intel(kind) } else { Constants::of(kind) };
    let modes = ASSERTIONS.into_iter().zip(assertions).chain(FILE_MODES.into_iter().zip(file_modes));
    let integers = named!(tag_ub lock_shared order_c order_fortran seek_set seek_cur seek_end).into_iter();
    let integers = integers.chain(modes.map(|(name, value)| (name.to_owned(), value)));
    let is_new = |name| ["MPI_SESSION_NULL", "MPI_ERRORS_ABORT"].contains(&name);
    let handles = NAMED.iter().filter(|named| version >= 4 || !is_new(named.1));
    // Intel's standard ABI swaps two error handlers, which `check` treats alike.
    let name = |name| match name {
        "MPI_ERRORS_ABORT" if is_intel && kind == AbiKind::Standard => "MPI_ERRORS_RETURN",
        "MPI_ERRORS_RETURN" if is_intel && kind == AbiKind::Standard => "MPI_ERRORS_ABORT",
        _ => name,
    };
    (handles.map(|named| is_handle(name(named.1), named.handle(kind))))
        .chain(integers.map(|(name, value)| format!("{name} == {value}")))
        .chain([format!("(size_t)MPI_IN_PLACE == {in_place:#x}"), format!("MPI_BSEND_OVERHEAD == {bsend_overhead}")])
        .collect()
}

/// The same for MPI_T.
fn tool_claims(abi: Abi) -> Vec<String> {
    fn family<const N: usize>(names: Names<N>, values: [i32; N]) -> Vec<String> {
        names.1.iter().zip(values).map(|(end, value)| format!("{} == {value}", names.in_full(end))).collect()
    }
    let ToolConstants { verbosities, scopes, bindings, classes, errors } = ToolConstants::of(abi.kind);
    let handles = ["enum", "cvar_handle", "pvar_handle", "pvar_session"];
    [
        family(tool::VERBOSITIES, verbosities),
        family(tool::SCOPES, scopes),
        family(tool::BINDINGS, bindings),
        family(tool::CLASSES, classes),
        family(tool::ERRORS, errors),
        tool::VALUE_TYPES.iter().map(|known| is_handle(known.0, known.handle(abi.kind))).collect(),
        handles.map(|name| format!("sizeof(MPI_T_{name}) == sizeof(void *)")).into(),
        vec!["(size_t)MPI_T_ENUM_NULL == 0".into()],
    ]
    .concat()
}

/// What the table claims, as C conditions. The pattern names every field, so none can go unchecked.
fn claims(abi: Abi) -> Vec<String> {
    let Abi {
        kind: _,
        int_handles,
        comm_world,
        comm_self,
        comm_null,
        request_null,
        datatype_null,
        any_source,
        any_tag,
        proc_null,
        root,
        undefined,
        lock_exclusive,
        mode_noprecede,
        thread_funneled,
        thread_serialized,
        thread_multiple,
        cart,
        graph,
        dist_graph,
        err_unsupported_operation,
        status_ignore,
        status_size,
        status_source_offset,
        status_tag_offset,
        count_size,
    } = abi;
    let handles = named!(comm_world comm_self comm_null request_null datatype_null)
        .map(|(name, handle)| is_handle(&name, handle));
    let integers = named!(
        any_source any_tag proc_null root undefined lock_exclusive mode_noprecede thread_funneled thread_serialized
        thread_multiple cart graph dist_graph err_unsupported_operation
    );
    let handle_size = if int_handles { "sizeof(int)" } else { "sizeof(void *)" };
    let handle_types = ["Comm", "Datatype", "Errhandler", "Group", "Info", "Message", "Op", "Request", "Win"];
    let layout = [
        "MPI_SUCCESS == 0 && MPI_THREAD_SINGLE == 0".to_owned(),
        "sizeof(MPI_File) == sizeof(void *) && sizeof(MPI_Aint) == sizeof(void *)".to_owned(),
        format!("sizeof(MPI_Count) == {count_size} && sizeof(MPI_Offset) == {count_size}"),
        format!("(size_t)MPI_STATUS_IGNORE == {status_ignore} && (size_t)MPI_STATUSES_IGNORE == {status_ignore}"),
        format!("sizeof(MPI_Status) == {status_size} && sizeof(MPI_Status) <= {LARGEST_STATUS}"),
        format!("offsetof(MPI_Status, MPI_SOURCE) == {status_source_offset}"),
        format!("offsetof(MPI_Status, MPI_TAG) == {status_tag_offset}"),
        format!("MPI_MAX_LIBRARY_VERSION_STRING <= {LONGEST_VERSION}"),
    ];
    (handles.into_iter().chain(layout))
        .chain(integers.map(|(name, value)| format!("{name} == {value}")))
        .chain(handle_types.map(|name| format!("sizeof(MPI_{name}) == {handle_size}")))
        .collect()
}

#[test]
fn each_table_agrees_with_its_librarys_header() {
    for mpi in std::env::var("MPISCOPE_TEST_MPIS").unwrap_or("openmpi,mpich".into()).split(',') {
        let abi = [abi::STANDARD, abi::OPEN_MPI, abi::MPICH][evaluate(mpi, &["FAMILY".into()])[0]];
        // Open MPI 5 has the handles of MPI 4, but does not claim that version.
        let version = if abi.kind == AbiKind::OpenMpi { "OMPI_MAJOR_VERSION - 1" } else { "MPI_VERSION" };
        let is_intel = std::env::var_os("I_MPI_ROOT").is_some() && abi.kind != AbiKind::OpenMpi;
        let claims =
            [claims(abi), tool_claims(abi), further_claims(abi.kind, evaluate(mpi, &[version.into()])[0], is_intel)]
                .concat();
        let wrong: Vec<_> = claims.iter().zip(evaluate(mpi, &claims)).filter(|&(_, holds)| holds == 0).collect();
        assert!(wrong.is_empty(), "{mpi}, as {:?}: {wrong:#?}", abi.kind);

        // Open MPI's are told by where they lie, not by their values.
        if abi.kind != AbiKind::OpenMpi {
            let types: Vec<_> = NAMED_TYPES.split_whitespace().map(|name| format!("HANDLE(MPI_{name})")).collect();
            for (name, handle) in types.iter().zip(evaluate(mpi, &types)) {
                assert!(abi.is_named_type(handle, |_| false), "{mpi}: {name} is {handle:#x}");
            }
        }
    }
}
