//! Numbers and names as every report and notice spells them.

/// "1 rank", "2 ranks".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        0 => format!("{seconds:.1} s"),
        whole @ 1..120 => format!("{whole} s"),
        whole @ 120..7200 => format!("{} min", whole / 60),
        whole => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
    }
}

/// Linux numbers these alike on x86 and ARM, so a run folder reads the same everywhere.
pub fn signal_name(number: i32) -> String {
    const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP \
                         TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
    let name = (1..).zip(NAMES.split_whitespace()).find(|&(known, _)| known == number);
    name.map_or(format!("signal {number}"), |(_, name)| format!("SIG{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_and_signals_read_well() {
        assert_eq!([0.25, 30.9, 150.0, 7380.0].map(duration), ["0.2 s", "30 s", "2 min", "2 h 3 min"]);
        assert_eq!([11, 24, 40].map(signal_name), ["SIGSEGV", "SIGXCPU", "signal 40"]);
    }
}
