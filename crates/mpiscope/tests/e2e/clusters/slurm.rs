//! A real Slurm on the test's hosts, and jobs under it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::hosts::{Hosts, LOGIN, NODES};
use super::{codes, line_of, words};
use crate::puppet::{cites, mentions};
use crate::support::{MPISCOPE, Mpi, Running, is_agent, wait_for};

const CONFIGURATION: &str = "ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=HERE/munge.socket
StateSaveLocation=HERE/state
SlurmdSpoolDir=HERE/spool.%n
SlurmctldPidFile=HERE/slurmctld.pid
SlurmdPidFile=HERE/%n.pid
SlurmdLogFile=HERE/%n.log
SlurmctldDebug=fatal
TmpFS=/dev/shm
MailProg=/bin/true
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
KillWait=5
NodeName=node[1-2] CPUs=4
PartitionName=all Nodes=ALL Default=YES
";
const FREEZER: &str = "/sys/fs/cgroup/freezer";

/// How Slurm finds a step's processes.
#[derive(Clone, Copy, PartialEq)]
enum Tracking {
    ByParents,
    /// The usual setting, from which an agent cannot escape. By parents on a machine without the freezer.
    ByCgroup,
}

struct Slurm {
    _daemons: Vec<Running>,
    hosts: Hosts,
    _cgroups: Option<Cgroups>,
}

/// The cgroups that the nodes' daemons make, which go when this is dropped.
struct Cgroups;

impl Cgroups {
    fn paths() -> [PathBuf; 2] {
        NODES.map(|node| Path::new(FREEZER).join(format!("slurm_{node}")))
    }

    /// `None` on a machine without the freezer, or where a Slurm of its own has these names.
    fn claim() -> Option<Self> {
        let made = Self::paths().iter().try_for_each(fs::create_dir);
        made.inspect_err(|error| eprintln!("without proctrack/cgroup: {FREEZER}: {error}")).ok().map(|()| Self)
    }
}

impl Drop for Cgroups {
    fn drop(&mut self) {
        fn remove(folder: &Path) -> Option<()> {
            fs::read_dir(folder).ok()?.flatten().for_each(|entry| _ = remove(&entry.path()));
            fs::remove_dir(folder).ok()
        }
        for path in Self::paths() {
            wait_for("a cgroup to empty", || remove(&path).or((!path.exists()).then_some(())));
        }
    }
}

impl Slurm {
    fn new(mpi: Mpi, tracking: Tracking) -> Self {
        let hosts = Hosts::new(mpi);
        let here = hosts.scratch.path(".").canonicalize().unwrap().display().to_string();
        let cgroups = (tracking == Tracking::ByCgroup).then(Cgroups::claim).flatten();
        hosts.scratch.write("cgroup.conf", &format!("CgroupPlugin=cgroup/v1\nCgroupMountpoint={here}/cgroups\n"));
        if cgroups.is_some() {
            for node in NODES {
                hosts.shell(node, "mkdir -p cgroups/freezer; mount -t cgroup -o freezer cgroup cgroups/freezer");
            }
        }
        let tracker = if cgroups.is_some() { "cgroup" } else { "linuxproc" };
        let interface = if mpi == Mpi::OpenMpi { "pmix" } else { "pmi2" };
        let choices = format!("ProctrackType=proctrack/{tracker}\nMpiDefault={interface}\n");
        hosts.scratch.write("slurm.conf", &(CONFIGURATION.replace("HERE", &here) + &choices));

        hosts.shell(LOGIN, "mkdir state spool.node1 spool.node2; umask 077; head -c 128 /dev/urandom >munge.key");
        let files = ["socket", "key-file", "pid-file", "seed-file"]
            .map(|file| format!("--{file} {here}/munge.{}", file.trim_end_matches("-file")));
        let mut daemons = vec![hosts.start(&format!("munged --foreground --force {}", files.join(" ")))];
        wait_for("munged", || hosts.scratch.path("munge.socket").exists().then_some(()));
        daemons.push(hosts.start("slurmctld -D"));
        wait_for("slurmctld", || (hosts.start("scontrol ping").finish().stdout.contains("UP")).then_some(()));
        daemons.extend(NODES.map(|node| hosts.scratch.start(&mut hosts.command(node, &words("slurmd -D")))));
        wait_for("the nodes to register", || {
            assert!(daemons.iter().all(|daemon| daemon.id.is_alive()));
            (hosts.shell(LOGIN, "sinfo --noheader --format '%D %t'").trim() == "2 idle").then_some(())
        });
        Self { hosts, _daemons: daemons, _cgroups: cgroups }
    }

    fn write_batch_script(&self, lines: &str) {
        let lines = lines.replace("mpiscope", MPISCOPE);
        self.hosts.script("job.sh", &format!("#!/bin/bash\n#SBATCH -N 2 -n 2 --output job.out\n{lines}\n"));
    }

    fn submit(&self, lines: &str) {
        self.write_batch_script(lines);
        self.hosts.shell(LOGIN, "sbatch job.sh");
    }

    fn output(&self) -> String {
        fs::read_to_string(self.hosts.scratch.path("job.out")).unwrap_or_default()
    }

    fn await_end(&self) {
        wait_for("the job to end", || self.hosts.shell(LOGIN, "squeue --noheader").is_empty().then_some(()));
    }

    fn expect_deadlock_in_batch_job(&self) {
        self.hosts.expect_prompt_deadlock(|| self.output());
        self.await_end();
        self.hosts.expect_proven_deadlock(2);
    }

    fn has_printed_whereabouts(&self) -> bool {
        self.output().contains(&format!("across_nodes.c:{}", line_of("the wait")))
    }

    /// Of a job that was cut short while rank 0 slept and rank 1 waited for it.
    #[track_caller]
    fn expect_whereabouts(&self) {
        self.await_end();
        let (report, text) = (self.hosts.scratch.report(), self.hosts.scratch.mpiscope(&["report", "run"]).stdout);
        assert_eq!(report["ranks"], 2, "{text}");
        assert!(text.contains(&format!("across_nodes.c:{}", line_of("the wait"))), "{text}");
        assert!(report["verdict"]["kind"] != "application" && !codes(&report).contains(&"silent-node"), "{text}");
        self.hosts.expect_nothing_left();
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the batch job's output:\n{}", self.output());
            for node in NODES {
                let log = fs::read_to_string(self.hosts.scratch.path(&format!("{node}.log"))).unwrap_or_default();
                eprintln!("--- the log of {node}:\n{log}");
            }
        }
    }
}

fn expect_deadlock_under(mpi: Mpi, tracking: Tracking, line: &str) {
    let slurm = Slurm::new(mpi, tracking);
    slurm.hosts.scratch.write("programs", "0 ./app deadlock\n1 ./app deadlock second\n");
    let running = slurm.hosts.start(line);
    slurm.hosts.expect_prompt_deadlock(|| running.stderr());
    assert_ne!(running.finish().status, 0);
    slurm.hosts.expect_proven_deadlock(2);
}

#[test]
#[ignore = "needs root"]
fn srun_with_pmi2() {
    expect_deadlock_under(Mpi::Mpich, Tracking::ByParents, "mpiscope run --out run srun -N 2 ./app deadlock");
}

#[test]
#[ignore = "needs root"]
fn srun_with_pmix() {
    expect_deadlock_under(Mpi::OpenMpi, Tracking::ByCgroup, "mpiscope run --out run srun -N 2 ./app deadlock");
}

#[test]
#[ignore = "needs root"]
fn srun_with_several_programs() {
    expect_deadlock_under(Mpi::Mpich, Tracking::ByCgroup, "mpiscope run --out run srun -N 2 --multi-prog programs");
}

#[test]
#[ignore = "needs root"]
fn exec_under_srun() {
    expect_deadlock_under(Mpi::Mpich, Tracking::ByCgroup, "srun -N 2 mpiscope exec --out run ./app deadlock");
}

#[test]
#[ignore = "needs root"]
fn exec_is_seen_and_stopped_from_the_login_node() {
    let slurm = Slurm::new(Mpi::OpenMpi, Tracking::ByCgroup);
    let hosts = &slurm.hosts;
    hosts.start("srun -N 2 -n 4 mpiscope exec --out run ./app finish").finish().expect_status(0);
    hosts.expect_clean(4);

    fs::remove_file(hosts.scratch.path("ready")).unwrap();
    let running = hosts.start("srun -N 2 mpiscope exec --out run ./app wait");
    hosts.await_ranks();
    let status = || hosts.start("mpiscope status run").finish().expect_status(0).stdout;
    wait_for("the waiting rank", || {
        status().contains(&format!("across_nodes.c:{}", line_of("the wait"))).then_some(())
    });
    hosts.start("mpiscope stop run").finish().expect_status(0);
    assert_ne!(running.finish().status, 0);
    hosts.expect_nothing_left();
}

#[test]
#[ignore = "needs root"]
fn srun_in_a_batch_script_that_exports_nothing() {
    let slurm = Slurm::new(Mpi::Mpich, Tracking::ByCgroup);
    slurm.submit("export SLURM_EXPORT_ENV=NONE\nmpiscope run --out run srun ./app deadlock");
    slurm.expect_deadlock_in_batch_job();
}

#[test]
#[ignore = "needs root"]
fn mpirun_in_a_batch_script() {
    for mpi in Mpi::ALL {
        let slurm = Slurm::new(mpi, Tracking::ByCgroup);
        slurm.submit(&format!(
            "unset HYDRA_LAUNCHER_EXEC\nmpiscope run --out run {} ./app deadlock",
            mpi.tool("mpirun")
        ));
        slurm.expect_deadlock_in_batch_job();
    }
}

#[test]
#[ignore = "needs root"]
fn run_in_front_of_sbatch() {
    let slurm = Slurm::new(Mpi::Mpich, Tracking::ByCgroup);
    slurm.write_batch_script("srun ./app deadlock");
    slurm.hosts.start("mpiscope run --out run sbatch job.sh").finish().expect_status(0).expect_message("status run/1");
    slurm.expect_deadlock_in_batch_job();
}

#[test]
#[ignore = "needs root"]
fn a_clean_job_is_recorded_to_its_end_and_keeps_its_epilog() {
    let slurm = Slurm::new(Mpi::OpenMpi, Tracking::ByCgroup);
    let hosts = &slurm.hosts;
    hosts.script("epilog", "#!/bin/sh\ntouch \"$TMPDIR/epilog.$SLURM_PROCID\"\n");
    let epilog = hosts.scratch.path("epilog").display().to_string();
    let line = format!("SLURM_TASK_EPILOG={epilog} mpiscope run --out run srun -N 2 -n 4 ./app finish");
    hosts.start(&line).finish().expect_status(0).expect_message("4 ranks");
    hosts.expect_clean(4);
    assert!((0..4).all(|rank| hosts.scratch.path(&format!("epilog.{rank}")).exists()));
}

#[test]
#[ignore = "needs root"]
fn a_step_outlives_the_one_that_started_its_agent() {
    let slurm = Slurm::new(Mpi::Mpich, Tracking::ByCgroup);
    let hosts = &slurm.hosts;
    hosts.script(
        "steps.sh",
        "#!/bin/sh\nmkdir first\nsrun --overlap --chdir first ../app wait &\n\
         until [ -e first/ready ]; do sleep 0.1; done\n\
         srun --overlap ./app wait deadlock &\nuntil [ -e ready ]; do sleep 0.1; done\n\
         touch first/go; sleep 1; touch go; wait\n",
    );
    slurm.submit("mpiscope run --out run ./steps.sh");
    wait_for("the report", || slurm.output().contains("error[deadlock]").then_some(()));
    slurm.await_end();
    assert_eq!(codes(&hosts.scratch.report()), ["deadlock"]);
}

#[test]
#[ignore = "needs root"]
fn the_time_limit_leaves_a_report() {
    let slurm = Slurm::new(Mpi::OpenMpi, Tracking::ByCgroup);
    slurm.submit("#SBATCH --time 1\ntrap : TERM\nmpiscope run --out run --stall 10m srun ./app wait");
    slurm.hosts.await_ranks();
    slurm.hosts.shell(LOGIN, "scontrol update JobId=1 EndTime=now+2");
    slurm.expect_whereabouts();
    assert!(slurm.output().contains("DUE TO TIME LIMIT") && slurm.has_printed_whereabouts());
}

#[test]
#[ignore = "needs root"]
fn scancel_leaves_a_report() {
    // Whether the report is also printed: a script that dies takes mpiscope or `srun` along.
    for (line, is_printed) in [
        ("exec mpiscope run --out run srun ./app wait", true),
        ("mpiscope run --out run srun ./app wait\ntrue", false),
        ("srun mpiscope exec --out run ./app wait", false),
    ] {
        let slurm = Slurm::new(Mpi::Mpich, Tracking::ByCgroup);
        slurm.submit(line);
        slurm.hosts.await_ranks();
        slurm.hosts.shell(LOGIN, "sleep 1; scancel 1");
        slurm.expect_whereabouts();
        assert!(!is_printed || slurm.has_printed_whereabouts());
    }
}

#[test]
#[ignore = "needs root"]
fn a_trace_across_nodes_is_whole_after_scancel() {
    let slurm = Slurm::new(Mpi::Mpich, Tracking::ByCgroup);
    let scratch = &slurm.hosts.scratch;
    scratch.write("go", "");
    slurm.submit("mpiscope trace --out run --on-hang report srun ./app exchange exchange deadlock");
    slurm.hosts.await_ranks();
    slurm.hosts.shell(LOGIN, "sleep 1; scancel 1");
    slurm.hosts.expect_nothing_left();
    let profile = scratch.mpiscope(&["profile", "run", "--format", "json"]).expect_status(0).stdout;
    let profile: serde_json::Value = serde_json::from_str(&profile).unwrap();
    let receives = profile["by_function"].as_array().unwrap().iter().find(|row| row["function"] == "MPI_Recv").unwrap();
    let found = serde_json::json!([receives["calls"], receives["unfinished"], receives["bytes"], profile["notices"]]);
    assert_eq!(found, serde_json::json!([6, 2, 16, []]), "{profile:#}");
    assert_ne!(profile["by_rank"][0]["host"], profile["by_rank"][1]["host"]);
}

#[test]
#[ignore = "needs root"]
#[cfg(target_arch = "x86_64")]
fn a_race_on_both_nodes_is_one_finding() {
    let slurm = Slurm::new(Mpi::Mpich, Tracking::ByCgroup);
    let (hosts, scratch) = (&slurm.hosts, &slurm.hosts.scratch);
    scratch.compile(Mpi::Mpich, &crate::support::program(super::SOURCE), &["-fopenmp", "-o", "app"]);
    let expect_race = |run: &str| {
        hosts.expect_nothing_left();
        let report = scratch.report_of(run);
        let found = json!([codes(&report), report["findings"][0]["ranks"]]);
        assert_eq!(found, json!([["data-race"], [0, 1]]), "{run}: {report:#}");
        assert!(cites(&report, line_of("the race")) && mentions(&report, "`value`"), "{run}: {report:#}");
    };
    hosts.start("mpiscope races --out around srun -N 2 ./app race").finish().expect_status(66);
    expect_race("around");
    hosts.start("srun -N 2 mpiscope exec --races --out within ./app race").finish();
    expect_race("within");
    slurm.submit(&format!(
        "unset HYDRA_LAUNCHER_EXEC\nmpiscope races --out batch {} ./app race",
        Mpi::Mpich.tool("mpirun")
    ));
    slurm.await_end();
    expect_race("batch");
    assert!(slurm.output().contains("error[data-race]"));
}

/// As when the out-of-memory killer takes a whole cgroup.
#[test]
#[ignore = "needs root"]
fn ranks_agents_and_mpiscope_killed_at_once_leave_a_report() {
    let slurm = Slurm::new(Mpi::Mpich, Tracking::ByCgroup);
    let hosts = &slurm.hosts;
    slurm.submit("mpiscope run --out run srun ./app wait");
    hosts.await_ranks();
    let mut victims: Vec<_> = NODES.iter().flat_map(|node| hosts.processes(node)).collect();
    victims.retain(|process| ["app", "mpiscope"].contains(&process.name.as_str()));
    victims.sort_by_key(|process| !is_agent(process));
    victims.iter().for_each(|process| process.id.signal(libc::SIGKILL));
    slurm.await_end();

    let report = hosts.scratch.report();
    assert_eq!(json!([report["ranks"], report["verdict"]["kind"]]), json!([2, "environment"]), "{report:#}");
    assert!(mentions(&report, "SIGKILL") && cites(&report, line_of("the wait")), "{report:#}");
    assert!(!codes(&report).contains(&"silent-node"), "{report:#}");
    hosts.expect_nothing_left();
}
