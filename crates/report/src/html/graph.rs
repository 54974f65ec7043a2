//! Who waits for whom, cut down to what one picture can hold.

use finding::{Activity, JobReport, Ranks, counted};

use crate::text::activities::own_location;

const MOST_NODES: usize = 10;

pub struct Node {
    pub ranks: Ranks,
    pub doing: String,
    pub location: Option<String>,
    pub waits_for: Ranks,
    pub is_culprit: bool,
    /// The index of its first activity.
    pub activity: usize,
}

impl Node {
    fn new(job: &JobReport, index: usize, ranks: Ranks, waits_for: Ranks) -> Self {
        let activity = &job.activities[index];
        Self {
            is_culprit: meet(&ranks, &job.verdict.culprit_ranks),
            ranks,
            doing: activity.doing.clone(),
            location: own_location(activity).map(ToString::to_string),
            waits_for,
            activity: index,
        }
    }

    pub fn awaits(&self, other: &Self) -> bool {
        meet(&self.waits_for, &other.ranks)
    }
}

/// Whether two sorted lists share a rank.
fn meet(a: &[u32], b: &[u32]) -> bool {
    let (fewer, more) = if a.len() < b.len() { (a, b) } else { (b, a) };
    fewer.iter().any(|rank| more.binary_search(rank).is_ok())
}

/// In the order of drawing: the culprits first, and where possible each node above one that it waits for.
pub fn nodes(job: &JobReport) -> Vec<Node> {
    let mut room = MOST_NODES.saturating_sub(job.activities.len());
    let mut unplaced = Vec::new();
    for (index, activity) in job.activities.iter().enumerate() {
        if hides_waits(activity) && activity.ranks.len() - 1 <= room {
            room -= activity.ranks.len() - 1;
            let members = activity.ranks.iter().zip(&activity.each_waits_for);
            unplaced.extend(members.map(|(&rank, awaited)| Node::new(job, index, rank.into(), awaited.clone())));
        } else {
            unplaced.push(Node::new(job, index, activity.ranks.clone(), activity.waits_for.clone()));
        }
    }

    let mut placed: Vec<Node> = Vec::new();
    while !unplaced.is_empty() {
        if placed.len() == MOST_NODES - 1 && unplaced.len() > 1 {
            placed.push(merged(&unplaced));
            break;
        }
        let has_culprit = unplaced.iter().any(|node| node.is_culprit);
        let is_next =
            |node: &Node| node.is_culprit == has_culprit && placed.last().is_some_and(|last| last.awaits(node));
        let next = unplaced.iter().position(is_next).unwrap_or(0);
        placed.push(unplaced.remove(next));
    }
    placed
}

/// Whether the ranks of a group wait for each other, in a way that only a node for each can show.
fn hides_waits(activity: &Activity) -> bool {
    activity.each_waits_for.len() == activity.ranks.len() && meet(&activity.ranks, &activity.waits_for)
}

fn merged(nodes: &[Node]) -> Node {
    let all = |ranks: fn(&Node) -> &Ranks| {
        // Hundreds of groups may wait for the same thousands of ranks.
        let mut lists: Vec<&Ranks> = nodes.iter().map(ranks).collect();
        lists.sort_unstable();
        lists.dedup();
        lists.into_iter().flat_map(|list| list.iter().copied()).collect()
    };
    Node {
        ranks: all(|node| &node.ranks),
        doing: format!("in {}", counted(nodes.len() as u64, "other place")),
        location: None,
        waits_for: all(|node| &node.waits_for),
        is_culprit: nodes.iter().all(|node| node.is_culprit),
        activity: nodes[0].activity,
    }
}
