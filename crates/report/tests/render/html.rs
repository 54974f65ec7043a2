use finding::*;

use crate::samples::*;

fn page(job: JobReport) -> String {
    mpiscope_report::html(&run_of(vec![job]), RULES)
}

/// What stands between each `start` and the next `end`.
fn between<'a>(page: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    page.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

fn arrows(page: &str) -> Vec<&str> {
    let mut arrows: Vec<&str> =
        between(page, "<title>", "</title>").into_iter().filter(|title| title.contains('→')).collect();
    arrows.sort_unstable();
    arrows
}

fn waiting(ranks: Ranks, waits_for: Ranks) -> Activity {
    Activity { ranks, waits_for, ..lost_message().activities.remove(0) }
}

#[test]
fn a_hang_has_its_graph_lines_ranks_and_stacks() {
    let page = page(lost_message());
    assert_eq!(arrows(&page), ["rank 3 → ranks 0-2", "ranks 0-2 → rank 3"]);
    assert_eq!(between(&page, "<mark>", "</mark>"), ["MPI_Irecv", "MPI_Isend"]);
    assert_eq!(page.matches("node culprit").count(), 1);
    for text in ["<code>--mca btl self,tcp</code>", "and 1200 more operations", "log_loop (src/log.c:7)", "epoll_wait"]
    {
        assert!(page.contains(text), "{text}");
    }
    assert!(page.contains("a message never arrives") && !page.contains("MPI_Sendrecv"));
}

#[test]
fn a_small_ring_is_drawn_rank_by_rank_and_a_large_one_as_a_loop() {
    let each_waits_for = [1, 2, 0].map(Ranks::from).into();
    let ring = Activity { each_waits_for, ..waiting((0..3).collect(), (0..3).collect()) };
    let small = page(JobReport { activities: vec![ring], ..lost_message() });
    assert_eq!(arrows(&small), ["rank 0 → rank 1", "rank 1 → rank 2", "rank 2 → rank 0"]);

    let all: Ranks = (0..65_536).collect();
    let large = page(JobReport { activities: vec![waiting(all.clone(), all)], ..lost_message() });
    assert_eq!(arrows(&large), ["ranks 0-65535 → ranks 0-65535"]);
}

#[test]
fn hundreds_of_groups_make_ten_boxes_and_a_small_page() {
    let group = |index: u32| (0..256).map(|member| member * 256 + index % 256).collect();
    let activities = (3..259).map(|index| waiting(group(index), group(index + 1))).collect();
    let page = page(JobReport { ranks: 65_536, activities, ..lost_message() });
    assert_eq!(page.matches("<rect").count(), 10);
    assert_eq!(arrows(&page).len(), 11);
    assert!(page.contains("in 247 other places") && page.len() < 400_000, "{} bytes", page.len());
}

#[test]
fn many_findings_are_all_there_and_folded_by_code() {
    let page = page(many_findings());
    assert!((1..=30).all(|line| page.contains(&format!("fault {line}<"))));
    assert!(page.contains("10 errors, 10 warnings, 10 notes") && !page.contains("<svg"));
    assert_eq!([page.matches(" open>").count(), page.matches("class=\"code\"").count()], [1, 3]);
}

#[test]
fn missing_data_is_no_clean_bill() {
    let findings = vec![finding(Severity::Warning, "missing-data", "cut short")];
    let page = mpiscope_report::html(&RunReport { findings, ..run_of(vec![clean_job()]) }, RULES);
    assert!(page.contains("no problem found, in what was recorded") && page.contains("cut short"));
    assert!(mpiscope_report::html(&run_of(vec![]), RULES).contains("No MPI job was recorded"));
}

#[test]
fn awkward_names_stay_text_and_links_stay_on_the_page() {
    let page = mpiscope_report::html(&awkward_run(), RULES);
    assert!(page.contains("&lt;img src=x&gt; &quot;é&quot; &amp;"));
    for markup in ["<img", "<script", "<link", "url(", "\u{1b}", "\u{0}", "\u{202e}"] {
        assert!(!page.contains(markup), "{markup:?}");
    }
    let ids = between(&page, " id=\"", "\"");
    for link in between(&page, "href=\"", "\"") {
        assert!(link.strip_prefix('#').is_some_and(|id| ids.contains(&id)), "{link}");
    }
}
