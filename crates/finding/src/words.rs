//! Numbers and names as every report and notice spells them.

/// "1 rank", "4096 bytes", "65,536 ranks".
pub fn counted(count: u64, noun: &str) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3).filter(|_| count >= 10_000) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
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

/// `text` without the characters that would steer a terminal, break the line, reorder it or be invalid in XML.
pub fn printable(text: &str) -> String {
    let replace = |character: char| match character {
        '\t' => ' ',
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(replace).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_signals_read_well() {
        let counts = [1, 4096, 65_536, 100_000_007].map(|count| counted(count, "call"));
        assert_eq!(counts, ["1 call", "4096 calls", "65,536 calls", "100,000,007 calls"]);
        assert_eq!([0.25, 30.9, 150.0, 7380.0].map(duration), ["0.2 s", "30 s", "2 min", "2 h 3 min"]);
        assert_eq!([11, 24, 40].map(signal_name), ["SIGSEGV", "SIGXCPU", "signal 40"]);
    }
}
