//! Type signatures, reduced to the shortest sequence that they repeat.

use std::rc::Rc;

use record::log::{Basic, Pattern};

use super::Datatype;
use crate::recorder::{combine, hash_bytes};

/// A signature that changes its type more often than this is known by its size only.
const LONGEST: usize = 512;

type Runs = Vec<(Basic, u64)>;

pub fn of(runs: Runs) -> Rc<Pattern> {
    let runs = shortest(runs);
    let hash = runs.iter().fold(0, |hash, (basic, count)| combine(hash ^ hash_bytes(basic.name.as_bytes()), *count));
    Rc::new(Pattern { id: (hash as u32).max(1), runs })
}

/// The pattern of several types in a row, each with its count.
pub fn join<'a>(members: impl Iterator<Item = (&'a Datatype, i64)> + Clone) -> Option<Rc<Pattern>> {
    let first = members.clone().next()?.0.pattern.as_ref()?;
    if members.clone().all(|(member, _)| member.pattern.as_ref().is_some_and(|pattern| pattern.id == first.id)) {
        return Some(Rc::clone(first));
    }
    let mut runs = Runs::new();
    for (member, count) in members {
        let pattern = &member.pattern.as_ref()?.runs;
        let bytes: u64 = pattern.iter().map(|(basic, count)| u64::from(basic.size) * count).sum();
        append(&mut runs, pattern, (member.extents.size as u64 / bytes).checked_mul(count as u64)?)?;
    }
    Some(of(runs))
}

/// Whether repetitions of the two differ in their first `bytes`. Patterns that differ at all do so early.
pub fn differ(first: &Pattern, second: &Pattern, mut bytes: u64) -> bool {
    if first.id == second.id {
        return false;
    }
    let mut sides = [first, second].map(|pattern| (pattern.runs.iter().cycle(), None, 0u64));
    for _ in 0..4 * LONGEST {
        for (runs, basic, left) in sides.iter_mut().filter(|(.., left)| *left == 0) {
            let Some((next, count)) = runs.next() else { return false };
            (*basic, *left) = (Some(next), count.saturating_mul(next.size.into()));
        }
        let common = sides[0].2.min(sides[1].2);
        if sides[0].1 != sides[1].1 || common >= bytes {
            return sides[0].1 != sides[1].1;
        }
        bytes -= common;
        sides.iter_mut().for_each(|(.., left)| *left -= common);
    }
    false
}

fn append(runs: &mut Runs, more: &[(Basic, u64)], times: u64) -> Option<()> {
    let (rounds, factor) = if more.len() == 1 { (1, times) } else { (times, 1) };
    for (basic, count) in (0..rounds).flat_map(|_| more) {
        let (count, has_room) = (count.checked_mul(factor)?, runs.len() < LONGEST);
        match runs.last_mut() {
            Some((last, total)) if last == basic => *total = total.checked_add(count)?,
            _ if has_room => runs.push((basic.clone(), count)),
            _ => return None,
        }
    }
    Some(())
}

fn shortest(mut runs: Runs) -> Runs {
    if let [(_, count)] = &mut runs[..] {
        *count = 1;
    }
    let total = runs.iter().fold(0u64, |total, (_, count)| total.saturating_add(*count));
    let period = |times: u64| {
        let mut left = total / times;
        let take = |(basic, count): &(Basic, u64)| {
            let taken = left.min(*count);
            left -= taken;
            (taken > 0).then(|| (basic.clone(), taken))
        };
        let (start, mut whole): (Runs, Runs) = (runs.iter().map_while(take).collect(), Runs::new());
        append(&mut whole, &start, times)?;
        (whole == runs).then_some(start)
    };
    (2..=runs.len() as u64).rev().filter(|times| total % times == 0).find_map(period).unwrap_or(runs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(letters: &str) -> u32 {
        let mut runs = Runs::new();
        for letter in letters.chars() {
            append(&mut runs, &[(Basic { name: letter.into(), ..Basic::default() }, 1)], 1);
        }
        of(runs).id
    }

    #[test]
    fn repetitions_have_the_pattern_that_they_repeat() {
        for (long, short) in [("aaaa", "a"), ("ababab", "ab"), ("abaaba", "aba"), ("aabaabaabaab", "aab")] {
            assert_eq!(id(long), id(short), "{long}");
        }
        for (first, second) in [("ab", "ba"), ("aabb", "ab"), ("aba", "ab"), ("a", "b")] {
            assert_ne!(id(first), id(second), "{first}");
        }
    }
}
