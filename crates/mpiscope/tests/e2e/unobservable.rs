//! MPIs that the probe cannot observe: the user is told why, and the job ends as it would have.

use crate::support::{Mpi, Scratch};

const SUMS: &str = r#"
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    int own = 21, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d\n", sum);
    MPI_Finalize();
    return 3;
}
"#;

/// An MPI for one process, such as solvers ship for serial builds. It has handles of its own.
const SERIAL_MPI: &str = r#"
#include <string.h>
int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Finalize(void) { return 0; }
int MPI_Allreduce(int *own, int *sum, int count, int type, int op, int comm) {
    *sum = count == 1 && type == 7 && op == 8 && comm == 9 ? *own : -1;
    return 0;
}
#ifdef NAME
int PMPI_Get_library_version(char *text, int *length) { *length = strlen(strcpy(text, NAME)); return 0; }
#endif
"#;
const SERIAL_HEADER: &str = "enum { MPI_INT = 7, MPI_SUM, MPI_COMM_WORLD };
int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Allreduce(int *, int *, int, int, int, int);";

fn cc(scratch: &Scratch, arguments: &[&str]) {
    scratch.start(scratch.command("cc").args(arguments)).finish().expect_status(0);
}

#[test]
fn an_unknown_mpi_is_named_and_its_job_goes_on() {
    for (flag, message) in [
        (r#"-DNAME="Acme MPI 7""#, "does not know its MPI library (Acme MPI 7)"),
        ("-UNAME", "its MPI library does not report a version"),
    ] {
        let scratch = Scratch::new();
        for (name, text) in [("sums.c", SUMS), ("serial.c", SERIAL_MPI), ("mpi.h", SERIAL_HEADER)] {
            scratch.write(name, text);
        }
        cc(&scratch, &["-shared", "-fPIC", flag, "serial.c", "-o", "libserial.so"]);
        cc(&scratch, &["-I.", "sums.c", "./libserial.so", "-o", "sums"]);
        assert_eq!(scratch.run(&[], &["./sums"]).expect_status(3).expect_message(message).stdout, "21\n");
    }
}

#[test]
fn a_static_mpi_is_named_and_its_job_goes_on() {
    let scratch = Scratch::new();
    let shared = scratch.compile_source(Mpi::Mpich, "sums.c", SUMS);
    // The archive needs what the shared library needs.
    let loaded = scratch.start(scratch.command("ldd").arg(shared)).finish().stdout;
    let beneath = loaded.split_whitespace().filter(|word| word.starts_with('/') && !word.contains("libmpich"));
    let flags: Vec<&str> = ["-l:libmpich.a", "-Wl,--as-needed"].into_iter().chain(beneath).collect();

    for (strip, message) in [("-g", "`./sums` is not observed: its MPI is linked statically"), ("-s", "statically")] {
        let program = scratch.compile(Mpi::Mpich, &scratch.path("sums.c"), &[&flags[..], &[strip]].concat());
        let outcome = scratch.run(&[], &Mpi::Mpich.launch(2, &[&program])).expect_status(3).expect_message(message);
        assert_eq!(outcome.stdout, "42\n42\n");
    }
}
