//! Stacks, merged across ranks. A brief report shows only those that the ranks' activities do not tell.

use finding::{Activity, MergedStack, counted};

use super::frames;
use super::page::{BOLD, FAINT, PLAIN, Page};

const INDENT: &str = "    ";

pub fn write(page: &mut Page, stacks: &[MergedStack], activities: &[Activity]) {
    let (background, foreground): (Vec<&MergedStack>, Vec<_>) = stacks.iter().partition(|stack| stack.background);
    let telling: Vec<&MergedStack> = if page.is_full_report() {
        [foreground.as_slice(), &background].concat()
    } else {
        foreground.into_iter().filter(|stack| !is_told_by(activities, stack)).collect()
    };
    if telling.len() < stacks.len() {
        page.omit();
    }
    if telling.is_empty() {
        return;
    }

    page.line(&[(BOLD, "stacks:")]);
    let (shown, hidden) = page.split(&telling, page.limits.stacks);
    for stack in shown {
        write_stack(page, stack);
    }
    let threads = |stacks: &[&MergedStack]| stacks.iter().map(|stack| u64::from(stack.threads)).sum();
    let unlisted = [(threads(hidden), "more thread"), (threads(&background), "background thread")];
    let unlisted: Vec<String> =
        unlisted.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun)).collect();
    if !page.is_full_report() && !unlisted.is_empty() {
        page.line(&[(FAINT, &format!("  and {}", unlisted.join(", ")))]);
    }
}

/// Whether the stack is that of an MPI call which its ranks' activity already names.
fn is_told_by(activities: &[Activity], stack: &MergedStack) -> bool {
    let Some(call) = stack.doing.split_whitespace().find(|word| word.starts_with("MPI_")) else { return false };
    let Some(rank) = stack.ranks.first() else { return false };
    activities.iter().any(|activity| activity.ranks.binary_search(rank).is_ok() && activity.doing.contains(call))
}

fn write_stack(page: &mut Page, stack: &MergedStack) {
    let threads = counted(stack.threads.into(), if stack.background { "background thread" } else { "thread" });
    let (ranks, comma) = if stack.ranks.is_empty() { (String::new(), "") } else { (stack.ranks.to_string(), ", ") };
    page.line(&[(PLAIN, "  "), (BOLD, &ranks), (PLAIN, &format!("{comma}{threads}: {}", stack.doing))]);
    if page.is_full_report() {
        for frame in &stack.frames {
            page.line(&[(PLAIN, INDENT), (PLAIN, &frames::long_name(frame))]);
        }
    } else if !stack.frames.is_empty() {
        let chain = frames::chain(page, &stack.frames, INDENT.len());
        page.line(&[(PLAIN, INDENT), (PLAIN, &chain)]);
    }
}
