//! What each group of ranks is doing, and the stacks.

use finding::{Activity, Location, MergedStack, counted};
use maud::{Markup, html};

use super::Text;
use crate::text::{activities, frames};

/// The culprits come first.
const GROUPS_OPEN: usize = 1;

/// The id of each group is `anchor` and its index.
pub fn activities(groups: &[Activity], anchor: &str) -> Markup {
    html! {
        @for (index, group) in groups.iter().enumerate() {
            @let [pending, recent] = activities::all_events(group);
            @let whose = activities::whose_events(group);
            details.row open[index < GROUPS_OPEN] {
                summary { b { (group.ranks) } (Text(&activities::describe(group))) }
                // A link to what is folded away unfolds it.
                dl id={ (anchor) (index) } {
                    @if !group.path.is_empty() { dt { "at" } dd { (path(&group.path)) } }
                    @for (name, lines) in [("pending", pending), ("recent", recent)] {
                        @if !lines.is_empty() {
                            dt { (name) (whose) }
                            dd { @for line in &lines { div { (Text(line)) } } }
                        }
                    }
                }
            }
        }
    }
}

pub fn stacks(all: &[MergedStack]) -> Markup {
    let (background, foreground): (Vec<&MergedStack>, Vec<_>) = all.iter().partition(|stack| stack.background);
    let rows = |stacks: &[&MergedStack]| {
        html! {
            @for stack in stacks {
                details.row {
                    summary { @if !stack.ranks.is_empty() { b { (stack.ranks) } ", " } (counted(stack.threads.into(), "thread")) ": " (Text(&stack.doing)) }
                    .frames { (path(&stack.frames)) }
                }
            }
        }
    };
    html! {
        (rows(&foreground))
        @if !background.is_empty() {
            details.row {
                summary.faint { (counted(background.iter().map(|stack| u64::from(stack.threads)).sum(), "background thread")) }
                .nested { (rows(&background)) }
            }
        }
    }
}

fn path(frames: &[Location]) -> Markup {
    html! {
        @for frame in frames {
            div { (Text(&frames::long_name(frame))) }
            @if let Some(source) = &frame.source { .faint.nested { (Text(source.trim())) } }
        }
    }
}
