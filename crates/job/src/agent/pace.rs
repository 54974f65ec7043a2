//! When a node writes a snapshot. A shared file system gets at most one a second on average, yet a
//! deadlock shows at once.

use std::time::Duration;

/// A little over a second, so that routine snapshots let the allowance fill up again.
const SHORTEST_PERIOD: Duration = Duration::from_millis(1250);
const LONGEST_PERIOD: Duration = Duration::from_secs(30);
/// Routine snapshots take at most one part in this many of a core.
const CPU_DIVISOR: u32 = 400;
/// News may cause this many writes in a period, on average: one a second, and less where writes are dear.
const WRITES_PER_PERIOD: f64 = 1.25;
/// In writes.
const MOST_ALLOWANCE: f64 = 10.0;
/// What lesser news must leave for a deadlock.
const RESERVE: f64 = 6.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    None,
    /// A process came or went.
    Minor,
    /// The coordinator may have a verdict to give or take back.
    Pressing,
    /// Someone waits for this snapshot.
    Awaited,
}

/// A token bucket whose tokens are writes. All times are by the watch's clock.
pub struct Pace {
    pub period: Duration,
    /// As of `last_write`.
    allowance: f64,
    last_write: Duration,
}

impl Pace {
    pub fn new() -> Self {
        Self { period: SHORTEST_PERIOD, allowance: MOST_ALLOWANCE, last_write: Duration::ZERO }
    }

    fn allowance(&self, now: Duration) -> f64 {
        (self.allowance + WRITES_PER_PERIOD * (now - self.last_write).div_duration_f64(self.period)).min(MOST_ALLOWANCE)
    }

    pub fn allows(&self, news: News, now: Duration) -> bool {
        now - self.last_write >= self.period
            || match news {
                News::None => false,
                News::Minor => self.allowance(now) >= RESERVE + 1.0,
                News::Pressing => self.allowance(now) >= 1.0,
                News::Awaited => true,
            }
    }

    pub fn wrote(&mut self, now: Duration, cpu_time: Duration) {
        self.allowance = (self.allowance(now) - 1.0).max(0.0);
        self.last_write = now;
        // The heartbeat has promised the old period, and readers allow for thrice that.
        self.period = (cpu_time * CPU_DIVISOR).clamp(SHORTEST_PERIOD, LONGEST_PERIOD.min(self.period * 2));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writes_in_1000_seconds(pace: &mut Pace, news: News, cpu_time: Duration) -> usize {
        let ticks = (0..20_000).map(|tick| Duration::from_millis(50) * tick);
        ticks.filter(|&now| pace.allows(news, now).then(|| pace.wrote(now, cpu_time)).is_some()).count()
    }

    #[test]
    fn endless_news_makes_one_write_a_second() {
        assert!((1000..=1010).contains(&writes_in_1000_seconds(&mut Pace::new(), News::Pressing, Duration::ZERO)));
    }

    #[test]
    fn costly_snapshots_come_less_often() {
        assert!((95..=105).contains(&writes_in_1000_seconds(&mut Pace::new(), News::None, Duration::from_millis(25))));
    }

    #[test]
    fn endless_news_takes_a_third_of_a_percent_of_a_core() {
        assert!(writes_in_1000_seconds(&mut Pace::new(), News::Pressing, Duration::from_millis(25)) * 25 < 3500);
    }

    #[test]
    fn minor_news_leaves_room_for_a_deadlock() {
        let mut pace = Pace::new();
        writes_in_1000_seconds(&mut pace, News::Minor, Duration::ZERO);
        assert!(pace.allows(News::Pressing, pace.last_write));
    }
}
