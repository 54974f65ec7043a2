//! Numbers and names as every report and notice spells them.

/// "1 rank", "4096 bytes", "65,536 ranks".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn grouped(count: u64) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3).filter(|_| count >= 10_000) {
        digits.insert(at, ',');
    }
    digits
}

/// Three digits and a unit. `units` rise by `step`.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = if unit == 0 || value >= 99.95 {
        0
    } else if value >= 9.995 {
        1
    } else {
        2
    };
    format!("{value:.decimals$} {}", units[unit])
}

/// A measured time: "840 ns", "1.25 ms", "3600 s".
pub fn time_span(seconds: f64) -> String {
    if seconds > 0.0 { scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"]) } else { "0 s".into() }
}

/// "64 B", "4 KiB", "1.25 GiB".
pub fn byte_size(bytes: u64) -> String {
    scaled(bytes as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]).replace(".00 ", " ").replace(".0 ", " ")
}

/// Of a fraction. That of nothing is 0.
pub fn percent(share: f64) -> String {
    let percent = if share > 0.0 && share.is_finite() { share * 100.0 } else { 0.0 };
    format!("{percent:.0$}%", usize::from(percent < 9.95))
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
        assert_eq!(
            [0.0, 8.4e-7, 1.25e-3, 0.9996, 3600.0].map(time_span),
            ["0 s", "840 ns", "1.25 ms", "1.00 s", "3600 s"]
        );
        assert_eq!([64, 4096, 65_536, 5 << 28].map(byte_size), ["64 B", "4 KiB", "64 KiB", "1.25 GiB"]);
        assert_eq!([f64::NAN, 0.0123, 0.5].map(percent), ["0.0%", "1.2%", "50%"]);
        assert_eq!([11, 24, 40].map(signal_name), ["SIGSEGV", "SIGXCPU", "signal 40"]);
    }
}
