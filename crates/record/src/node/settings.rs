//! The environment variables that tune MPI, its transports and OpenMP.

const FAMILIES: [&str; 17] = [
    "OMPI_MCA_",
    "PMIX_MCA_",
    "PRTE_MCA_",
    "MPIR_CVAR_",
    "MPIR_PARAM_",
    "MPICH_",
    "HYDRA_",
    "I_MPI_",
    "MV2_",
    "MVP_",
    "UCX_",
    "FI_",
    "PSM2_",
    "PSM3_",
    "OMP_",
    "GOMP_",
    "KMP_",
];

/// What launchers tell each process about its job. It differs from run to run, and holds addresses and keys.
const LAUNCHERS_OWN: [&str; 15] = [
    "OMPI_MCA_orte_",
    "OMPI_MCA_ess",
    "OMPI_MCA_pmix",
    "OMPI_MCA_initial_wdir",
    "OMPI_MCA_num_procs",
    "OMPI_MCA_cpu_type",
    "OMPI_MCA_shmem_RUNTIME_QUERY_hint",
    "PMIX_MCA_mca_base_component_show_load_errors",
    "PRTE_MCA_odls_base_exec_agent",
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
    "MPICH_INTERFACE_HOSTNAME",
    "HYDRA_CONTROL_FD",
    "I_MPI_HYDRA_UUID",
    "I_MPI_INFO_",
    "I_MPI_PIN_INFO",
];

const SECRET_WORDS: [&str; 11] =
    ["KEY", "TOKEN", "SECRET", "PASSW", "PASSPHRASE", "_PASS", "_PWD", "CRED", "AUTH", "COOKIE", "UUID"];

/// These hold other variables with their values, or command lines.
const CARRIERS: [&str; 4] = ["ENV_LIST", "_ARGS", "_AGENT", "_EXEC"];

/// They share their room in the segment with the rest of the identity.
const MOST_BYTES: usize = 6 << 10;
const LONGEST_VALUE: usize = 256;

fn is_setting(name: &str, value: &str) -> bool {
    let begins = |start: &&str| name.starts_with(start);
    if !FAMILIES.iter().any(begins) || LAUNCHERS_OWN.iter().any(begins) {
        return false;
    }
    let (name, has_login) = (name.to_uppercase(), value.contains("://") && value.contains('@'));
    !has_login && !SECRET_WORDS.iter().chain(&CARRIERS).any(|word| name.contains(word))
}

/// Sorted by name.
pub fn settings() -> Vec<(String, String)> {
    let setting = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let (name, value) = (name.into_string().ok()?, value.to_string_lossy());
        is_setting(&name, &value).then(|| (name, value.chars().take(LONGEST_VALUE).collect()))
    };
    let mut settings: Vec<(String, String)> = std::env::vars_os().filter_map(setting).collect();
    settings.sort();
    let mut bytes = 0;
    settings.retain(|(name, value)| {
        bytes += name.len() + value.len() + size_of::<u64>();
        bytes <= MOST_BYTES
    });
    settings
}

#[cfg(test)]
mod tests {
    use super::is_setting;

    #[test]
    fn what_may_hold_a_secret_is_no_setting() {
        let names =
            ["OMPI_MCA_plm_rsh_agent", "OMPI_MCA_plm_slurm_args", "HYDRA_LAUNCHER_EXEC", "MVP_DB_PASS", "FI_DB_PWD"];
        assert!(names.iter().all(|name| !is_setting(name, "x")));
        assert!(["OMPI_MCA_btl", "MV2_USE_BYPASS"].iter().all(|name| is_setting(name, "x")));
    }
}
