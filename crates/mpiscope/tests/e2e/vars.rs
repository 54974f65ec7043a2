//! `mpiscope vars`, `--cvar` and `--pvar`.

use std::collections::{BTreeMap, BTreeSet};

use record::folder::{Contents, Folder};
use serde_json::{Value, json};

use crate::matrix::test_file;
use crate::support::{MPISCOPE, Mpi, Scratch, program, wait_for};

fn tuned(mpi: Mpi) -> (Scratch, String) {
    let scratch = Scratch::new();
    let program = scratch.compile(mpi, &program("tuned.c"), &[]);
    (scratch, program)
}

/// A variable that can be written.
fn tunable(mpi: Mpi) -> &'static str {
    if mpi == Mpi::OpenMpi { "coll_tuned_allreduce_algorithm" } else { "MPIR_CVAR_BCAST_SHORT_MSG_SIZE" }
}

fn vars(scratch: &Scratch, words: &[&str]) -> Value {
    let printed = scratch.mpiscope(&[&["vars", "--format", "json"], words].concat()).expect_status(0).stdout;
    serde_json::from_str(&printed).unwrap()
}

fn by_name<'a>(catalog: &'a Value, kind: &str) -> BTreeMap<&'a str, &'a Value> {
    catalog[kind].as_array().unwrap().iter().map(|entry| (entry["name"].as_str().unwrap(), entry)).collect()
}

fn output_of(scratch: &Scratch, tool: &str, arguments: &[&str]) -> String {
    scratch.start(scratch.command(tool).args(arguments)).finish().expect_status(0).stdout
}

#[test]
fn it_agrees_with_ompi_info() {
    let (scratch, program) = tuned(Mpi::OpenMpi);
    let catalog = vars(&scratch, &[&program]);
    let (control, performance) = (by_name(&catalog, "control_variables"), by_name(&catalog, "performance_variables"));
    let (mut values, mut classes) = (0, BTreeSet::new());
    for line in output_of(&scratch, "ompi_info", &["--all", "--parsable"]).lines() {
        let ["mca", _, _, kind, name, key, text] = line.splitn(7, ':').collect::<Vec<_>>()[..] else { continue };
        match (kind, key) {
            ("param", "value") => {
                let known = control.get(name).unwrap_or_else(|| panic!("{name} is not listed"));
                // It spells out sets of flags, which MPI_T gives as numbers. UCX's switch reads differently by chance.
                if !["_flags", "_capabilities", "_avx_support", "ucx_multi_send_nb"]
                    .iter()
                    .any(|end| name.ends_with(end))
                {
                    assert_eq!(known["value"].as_str().unwrap(), text.trim_matches('"'), "{name}");
                    values += 1;
                }
            }
            ("param", "status") if text != "read-only" => {
                assert!(!["constant", "readonly"].contains(&control[name]["scope"].as_str().unwrap()), "{name}");
            }
            ("pvar", "class") => {
                assert_eq!(performance[name]["class"], text.replace('_', ""), "{name}");
                classes.insert(name.to_owned());
            }
            _ => {}
        }
    }
    assert!(values > 500 && classes.iter().eq(performance.keys()), "{values} values, and {classes:?}");

    let later =
        vars(&scratch, &["--after-init", "--search", "UNMATCHED", "--kind", "pvar", "--", "mpirun.openmpi", &program]);
    assert!(by_name(&later, "performance_variables").into_keys().eq(["pml_ob1_posted_recvq_length"]));
    assert_eq!(later["control_variables"], json!([]));
}

#[test]
fn it_agrees_with_mpivars_and_runs_no_main() {
    let (scratch, program) = tuned(Mpi::Mpich);
    let (catalog, listing) = (vars(&scratch, &[&program]), output_of(&scratch, "mpivars", &[]));
    let [control, performance, categories] =
        ["control_variables", "performance_variables", "categories"].map(|kind| by_name(&catalog, kind));
    for (count, what) in [
        (control.len(), "MPI Control Variables"),
        (performance.len(), "MPI Performance Variables"),
        (categories.len(), "MPI_T categories"),
    ] {
        assert!(listing.lines().any(|line| line == format!("{count} {what}")), "{count} {what}");
    }
    for line in listing.lines().skip(1).take(control.len()) {
        let fields: Vec<&str> = line.split('\t').collect();
        let (name, value) = fields[1].split_once('=').map_or((fields[1], None), |(name, value)| (name, Some(value)));
        let known = control[name.trim()];
        assert_eq!(format!("SCOPE_{}", known["scope"].as_str().unwrap().to_uppercase()), fields[2], "{name}");
        assert!(known["datatype"] == fields[4] && value.is_none_or(|value| known["value"] == value), "{line}: {known}");
    }
    for (name, category) in &categories {
        let size = category["control_variables"].as_array().unwrap().len();
        assert!(listing.contains(&format!("Category {name} has {size} control variables")), "{name}");
    }

    // The MPI on PATH is that of the first mpicc.
    std::os::unix::fs::symlink(output_of(&scratch, "which", &["mpicc.mpich"]).trim(), scratch.path("mpicc")).unwrap();
    let path = format!("{}:{}", scratch.path("").display(), std::env::var("PATH").unwrap());
    let described = ["vars", "--describe", tunable(Mpi::Mpich)];
    let text =
        scratch.start(scratch.command(MPISCOPE).args(described).env("PATH", path)).finish().expect_status(0).stdout;
    assert!(
        text.contains("a control variable of MPICH") && text.contains("all_eq; --cvar can try to set it"),
        "{text}"
    );
    let listed = scratch.mpiscope(&["vars", &program, "--search", "bcast_short"]).expect_status(0);
    assert!(listed.stdout.contains("MPIR_CVAR_BCAST_SHORT_MSG_SIZE") && !format!("{listed:?}").contains("main runs"));
    scratch
        .mpiscope(&["vars", &program, "--describe", "bcast_short_size"])
        .expect_status(2)
        .expect_message(tunable(Mpi::Mpich));
    scratch.mpiscope(&["vars", "sh"]).expect_status(2).expect_message("links no shared MPI library");
}

#[test]
fn a_setting_reaches_the_program_and_its_recording() {
    for mpi in Mpi::ALL {
        let ((scratch, program), name) = (tuned(mpi), tunable(mpi));
        let flags = ["--record", "--cvar", &format!("{name}=1"), "--cvar", &format!("{name}=3")];
        let outcome = scratch.run(&flags, &mpi.launch(2, &[&program, name])).expect_status(0).expect_message("no hang");
        assert_eq!(outcome.stdout.matches(&format!("{name}=3\n")).count(), 2, "{}", outcome.stdout);

        let again = scratch.mpiscope(&["replay", "run", "--out", "again"]).expect_status(0).stdout;
        assert!(again.contains(&format!("{name}=3\n")), "{again}");

        // The program has since added one.
        let mut contents = Contents::new(Folder::open(scratch.path("run/1")).unwrap());
        contents.refresh();
        let recorded: Vec<_> = contents.processes().map(|it| it.identity.control_variables.clone()).collect();
        let value = if mpi == Mpi::OpenMpi { "ring" } else { "4" };
        assert_eq!(recorded, vec![vec![(name.to_owned(), value.to_owned())]; 2]);
    }
}

#[test]
fn a_setting_that_cannot_be_made_stops_the_job() {
    let refusals = [
        (Mpi::Mpich, "MPIR_CVAR_BCAST_SHORT_SIZE=1", "did you mean `MPIR_CVAR_BCAST_SHORT_MSG_SIZE`"),
        (Mpi::Mpich, "MPIR_CVAR_BCAST_SHORT_MSG_SIZE=$(large)", "to `$(large)`: it takes a whole number"),
        (Mpi::OpenMpi, "btl_self_eager_limit=9", "try OMPI_MCA_btl_self_eager_limit in the environment"),
    ];
    for (mpi, setting, advice) in refusals {
        let (scratch, program) = tuned(mpi);
        let outcome =
            scratch.run(&["--cvar", setting], &[&program, tunable(mpi)]).expect_status(2).expect_message(advice);
        assert!(!outcome.stdout.contains(tunable(mpi)));
    }
}

#[test]
fn a_lifetime_is_tried_even_where_it_crashes_the_library() {
    for mpi in Mpi::ALL {
        let (scratch, program) = tuned(mpi);
        let answer = vars(&scratch, &["--lifetime", &program]);
        let (tried, library) = (&answer["variables"][0], answer["library"].as_str().unwrap());
        assert_eq!((&tried["name"], &tried["kept_open"]["outcome"]), (&tunable(mpi).into(), &"kept".into()));
        let crashes = library.starts_with("MPICH 4.0") || library.starts_with("Open MPI 5");
        assert_eq!(tried["across_gap"]["outcome"], if crashes { "failed" } else { "reset" }, "{answer}");
        if library.starts_with("MPICH 4.0") {
            assert_eq!(tried["across_gap"]["summary"], "the library crashes with SIGSEGV in MPI_Init");
            let source = std::fs::read_to_string(test_file("cases/control_variable_written_before_the_gap.c")).unwrap();
            let program = scratch.compile_source(mpi, "gap.c", &source.replace(tunable(Mpi::OpenMpi), tunable(mpi)));
            let checked = scratch.start(&mut scratch.job_command("check", &[], &mpi.launch(2, &[&program]))).finish();
            checked.expect_status(66).expect_message("error[mpi-t-gap]").expect_message("the job ended in this call");

            // Without the write the program is correct, and the library still crashes.
            let source = source.replace(tunable(Mpi::OpenMpi), tunable(mpi)).replace("cvar_write", "cvar_read");
            let program = scratch.compile_source(mpi, "gap.c", &source);
            let checked = scratch.start(&mut scratch.job_command("check", &[], &mpi.launch(2, &[&program]))).finish();
            assert!(!checked.expect_message("warning[mpi-t-gap]").stderr.contains("error["));
        }
    }
}

#[test]
fn samples_reach_the_dump_the_exports_and_the_timeline() {
    const UNEXPECTED: &str = "pml_ob1_unexpected_msgq_length";
    let (scratch, program) = tuned(Mpi::OpenMpi);
    let flags = ["--pvar", "queues,pml_ob1_unexpected_length"];
    let job = scratch.start(&mut scratch.job_command("trace", &flags, &Mpi::OpenMpi.launch(2, &[&program, "pile"])));
    let dump = |filters: &[&str]| scratch.mpiscope(&[&["dump", "run"], filters].concat()).stdout;
    wait_for("a sample of the pile", || dump(&["--rank", "0"]).contains(&format!("{UNEXPECTED} = 7\n")).then_some(()));
    scratch.write("go-on", "");
    job.finish().expect_status(0).expect_message(&format!("did you mean `{UNEXPECTED}`"));

    crate::view::browse(&scratch, "samples.test.js");
    let last = dump(&["--rank", "0"]).lines().rfind(|line| line.contains(UNEXPECTED)).unwrap().to_owned();
    assert!(last.ends_with(" = 0") && !dump(&["--function", "recv"]).contains(UNEXPECTED), "{last}");
    let [perfetto, parquet] =
        ["perfetto", "parquet"].map(|format| crate::export::read_back(&scratch, "run", format, &[])["samples"].take());
    assert_eq!(perfetto, parquet);
    let samples = perfetto.as_array().unwrap();
    assert!(samples.contains(&json!([0, UNEXPECTED, 7.0])) && samples.len() == dump(&[]).matches(" sample ").count());
}

#[test]
fn the_librarys_queues_confirm_a_lost_message() {
    let scratch = Scratch::new();
    scratch.compile_with("mpicc.openmpi", &test_file("faults/lose_message.c"), "libfault.so", &["-shared", "-fPIC"]);
    let program = scratch.compile(Mpi::OpenMpi, &test_file("cases/library_loses_message.c"), &["./libfault.so"]);
    let flags = ["--pvar", "queues", "--stall", "1s", "--on-hang", "kill"];
    (scratch.run(&flags, &Mpi::OpenMpi.launch(4, &[&program])).expect_status(67))
        .expect_message("queues on rank 3 hold 1 posted receive and")
        .expect_message("the library's own queue holds the receive unmatched");
}
