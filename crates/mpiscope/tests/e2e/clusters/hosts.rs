//! A login node and two compute nodes, each with its own network, host name and shared memory. They
//! are joined by a bridge of their own, and reach nothing else.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use record::node::{ProcessId, Stat};

use crate::matrix::Cores;
use crate::support::{self, Mpi, Running, Scratch, wait_for};

pub const LOGIN: &str = "login";
pub const NODES: [&str; 2] = ["node1", "node2"];
const ADDRESSES: &str = "127.0.0.1 localhost\n10.77.0.9 login\n10.77.0.1 node1\n10.77.0.2 node2\n";

/// The first process of a host. It reaps orphans, as init does.
const BOOT: &str = r#"set -e
hostname "$0"
mount -t tmpfs tmpfs /dev/shm
mount --bind hosts /etc/hosts
mount -t sysfs sysfs /sys
ip link set lo up
echo up
while true; do sleep 1000 || true; done"#;

pub struct Hosts {
    /// Each host's first process.
    inits: Vec<(&'static str, ProcessId, Running)>,
    pub scratch: Scratch,
    _cores: Cores,
}

impl Hosts {
    /// With the test program compiled as `./app`.
    pub fn new(mpi: Mpi) -> Self {
        let mut hosts = Self { scratch: Scratch::new(), inits: Vec::new(), _cores: Cores::reserve(u32::MAX) };
        hosts.scratch.write("hosts", ADDRESSES);
        hosts.scratch.compile(mpi, &support::program(super::SOURCE), &["-o", "app"]);
        [LOGIN].into_iter().chain(NODES).for_each(|name| hosts.boot(name));
        hosts.shell(LOGIN, "ip link add eth0 type bridge; ip address add 10.77.0.9/24 dev eth0; ip link set eth0 up");
        let mut ssh = "#!/bin/sh\nwhile [ \"${1#-}\" != \"$1\" ]; do shift; done\ncase $1 in\n".to_owned();
        for (number, node) in (1..).zip(NODES) {
            let pid = hosts.init(node).pid;
            let cable = format!("ip link add {node} type veth peer name eth0 netns {pid}");
            hosts.shell(LOGIN, &format!("{cable}; ip link set {node} master eth0 up"));
            hosts.shell(node, &format!("ip address add 10.77.0.{number}/24 dev eth0; ip link set eth0 up"));
            ssh += &format!("{node}) pid={pid};;\n");
        }
        // Like ssh, it passes on no environment and has a shell read the command.
        ssh += "*) exit 255;;\nesac\nshift\n";
        ssh += r#"exec nsenter --all --target $pid env -i PATH="$PATH" TMPDIR="$TMPDIR" HOME="$TMPDIR" sh -c "$*""#;
        hosts.script("ssh", &ssh);
        hosts
    }

    fn boot(&mut self, name: &'static str) {
        let mut unshare = self.scratch.command("unshare");
        unshare.args(["--net", "--uts", "--mount", "--ipc", "--fork", "--kill-child"]);
        // The login node must see the others' process ids to enter them.
        unshare.args(["--pid", "--mount-proc"].iter().filter(|_| name != LOGIN));
        let running = self.scratch.start(unshare.args(["bash", "-c", BOOT, name]));
        wait_for("a host to boot", || {
            assert!(running.id.is_alive(), "{name} did not boot: {}", running.stderr());
            running.stdout().contains("up").then_some(())
        });
        let init = self.scratch.processes().into_iter().find(|process| process.parent == running.id.pid).unwrap();
        self.inits.push((name, init.id, running));
    }

    fn init(&self, host: &str) -> ProcessId {
        self.inits.iter().find(|(name, ..)| *name == host).unwrap().1
    }

    /// Writes an executable file.
    pub fn script(&self, name: &str, text: &str) {
        fs::set_permissions(self.scratch.write(name, text), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn command(&self, host: &str, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.scratch.command("nsenter");
        command.args(["--net", "--uts", "--mount", "--ipc", "--target", &self.init(host).pid.to_string()]);
        command
            .args((host != LOGIN).then_some("--pid"))
            .args(["env", "--chdir"])
            .arg(self.scratch.path(""))
            .args(words);
        for remote_shell in ["OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent", "HYDRA_LAUNCHER_EXEC"] {
            command.env(remote_shell, self.scratch.path("ssh"));
        }
        // Each host believes that it has all cores to itself.
        command.env("OMPI_MCA_mpi_yield_when_idle", "1").env("PRTE_MCA_hwloc_default_binding_policy", "none");
        command.env_remove("OMPI_MCA_btl_vader_backing_directory").env("XDG_CACHE_HOME", self.scratch.path("cache"));
        command.env("SLURM_CONF", self.scratch.path("slurm.conf"));
        command
    }

    /// Returns what the script printed.
    #[track_caller]
    pub fn shell(&self, host: &str, script: &str) -> String {
        self.scratch.start(&mut self.command(host, &["sh", "-ec", script])).finish().expect_status(0).stdout
    }

    /// Where a host's own file is seen from outside.
    pub fn path_on(&self, host: &str, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.init(host).pid, path.display()).into()
    }

    /// Gives a node an empty folder of its own in place of one of the scratch folder's.
    pub fn unshare_folder(&self, node: &str, name: &str) {
        self.shell(node, &format!("mkdir -p -m 700 {name} {node}.{name}; mount --bind {node}.{name} {name}"));
    }

    pub fn processes(&self, node: &str) -> Vec<Stat> {
        let namespace = |pid: u32| fs::read_link(format!("/proc/{pid}/ns/uts")).ok();
        let Some(wanted) = namespace(self.init(node).pid) else { return Vec::new() };
        let pids =
            fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let on_node = pids.filter(|&pid| namespace(pid).as_ref() == Some(&wanted));
        on_node.filter_map(|pid| Stat::of(pid).ok()?.id.stat()).collect()
    }

    /// All of its processes go at once.
    pub fn kill(&self, node: &str) {
        self.init(node).signal(libc::SIGKILL);
    }

    /// The agent stops first, so that it cannot tell of the others.
    pub fn freeze(&self, node: &str) {
        let mut processes = self.processes(node);
        processes.sort_by_key(|process| !support::is_agent(process));
        processes.iter().for_each(|process| process.id.signal(libc::SIGSTOP));
    }

    pub fn thaw(&self, node: &str) {
        let mut processes = self.processes(node);
        processes.sort_by_key(support::is_agent);
        processes.iter().for_each(|process| process.id.signal(libc::SIGCONT));
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        self.inits.iter().for_each(|(_, init, _)| init.signal(libc::SIGKILL));
    }
}
