//! Answers from the index, against the same sums over every call, on random programs and ranges.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};
use timeline::synthetic::WORLD;
use timeline::{Call, CallKind, Charge, Listener, Message, Time, Trace, Wait};

use crate::support::{Client, RANKS, open, write_ring};

/// What the trace holds, read plainly.
#[derive(Default)]
struct Truth {
    calls: Vec<Vec<Call>>,
    messages: Vec<Message>,
    waits: Vec<Wait>,
}

impl Listener for Truth {
    fn message(&mut self, message: &Message) {
        self.messages.push(*message);
    }

    fn wait(&mut self, wait: &Wait, _: &[Charge]) {
        self.waits.push(*wait);
    }
}

fn for_random_ranges(check: impl Fn(&Client, &Trace, &Truth, Range<Time>)) {
    for (seed, steps, nodes) in [(1, 30, 1), (2, 4000, 1), (3, 2500, 3)] {
        let folder = tempfile::tempdir().unwrap();
        write_ring(folder.path(), seed, steps, nodes);
        let (client, mut trace, mut truth) =
            (Client::without_cache(folder.path()), open(folder.path()), Truth::default());
        let alignment = trace.find_alignment();
        trace.align(&alignment);
        truth.calls.resize(RANKS as usize, Vec::new());
        (0..)
            .zip(&mut truth.calls)
            .for_each(|(lane, calls)| trace.for_each_call(lane, 0..usize::MAX, |call, _| calls.push(*call)));
        timeline::replay(&trace, &mut truth);
        assert_eq!(truth.messages.len(), steps * RANKS as usize);
        check(&client, &trace, &truth, 0..trace.end + 1);
        let mut random = Rng::with_seed(seed);
        for _ in 0..20 {
            let from = random.choice(&truth.calls[0]).unwrap().begin + random.u64(..2) * random.u64(..500);
            check(&client, &trace, &truth, from..from + 1 + (trace.end >> random.u8(..16)));
        }
    }
}

/// The part of `amount` that falls in the range, if it is spread evenly from `begin` to `end`.
fn part(amount: u64, begin: Time, end: Time, range: &Range<Time>) -> f64 {
    amount as f64 * end.min(range.end).saturating_sub(begin.max(range.start)) as f64 / (end - begin).max(1) as f64
}

fn numbers(value: &Value) -> Vec<u64> {
    value.as_array().unwrap().iter().map(|number| number.as_u64().unwrap()).collect()
}

fn rows(value: &Value) -> Vec<Vec<u64>> {
    value.as_array().unwrap().iter().map(numbers).collect()
}

#[test]
fn statistics_and_the_matrix_are_exact() {
    for_random_ranges(|client, trace, truth, range| {
        let statistics = client.ask("statistics", json!({"from": range.start, "to": range.end}));
        for (lane, calls) in truth.calls.iter().enumerate() {
            let sums = rows(&statistics[lane]["calls"]);
            for function in 0..trace.functions.len() as u32 {
                let calls = calls.iter().filter(|call| trace.sites[call.site as usize].function == function);
                let count = |call: &Call| match call.kind {
                    CallKind::Polls => part(call.count, call.begin, call.end, &range) as u64,
                    _ => range.contains(&call.begin).into(),
                };
                let count: u64 = calls.clone().map(count).sum();
                let time: f64 = calls.map(|call| part(call.busy, call.begin, call.end, &range)).sum();
                let found =
                    sums.iter().find(|sums| sums[0] == u64::from(function)).map_or([0; 2], |sums| [sums[1], sums[3]]);
                assert!(
                    found[0] == count && (found[1] as f64 - time).abs() < 2.0,
                    "{range:?}: {found:?} {count} {time}"
                );
            }
            let waits = truth.waits.iter().filter(|wait| wait.waiter.lane as usize == lane);
            let lost: f64 = waits.map(|wait| part(wait.lost, wait.waiter.time, wait.awaited.time, &range)).sum();
            assert!((numbers(&statistics[lane]["waits"]).iter().sum::<u64>() as f64 - lost).abs() < 2.0, "{range:?}");
        }

        let question = json!({"from": range.start, "to": range.end, "sender": 0, "receiver": 0, "ranks": RANKS});
        let cells = rows(&client.ask("matrix", question)["cells"]);
        for to in 0..RANKS {
            let is_counted = |message: &&Message| message.received.lane == to && range.contains(&message.received.time);
            let sizes: Vec<u64> = truth.messages.iter().filter(is_counted).map(|message| message.bytes).collect();
            let expected = [((to + 2) % 3).into(), to.into(), sizes.len() as u64, sizes.iter().sum()];
            let found = cells.iter().find(|cell| cell[1] == u64::from(to)).map(|cell| &cell[..4]);
            assert_eq!(found, (!sizes.is_empty()).then_some(&expected[..]), "{range:?}");
        }
    });
}

#[test]
fn a_picture_has_each_wide_call_and_message_and_the_time_of_the_rest() {
    for_random_ranges(|client, _, truth, range| {
        let lanes: Value = (0..RANKS).map(|lane| json!({"lanes": [lane]})).collect();
        let (from, to) = (range.start, range.end);
        let question =
            json!({"from": from, "to": to, "width": 200, "rows": lanes, "narrowest": 3, "shares": 6, "arrows": true});
        let picture = client.picture(question);
        let [origin, step, columns] = ["origin", "step", "columns"].map(|key| picture[key].as_u64().unwrap());
        let shown = origin..origin + step * columns;
        assert!(shown.start <= from && shown.end >= to && columns <= 201);
        for (lane, calls) in truth.calls.iter().enumerate() {
            let calls = calls.iter().filter(|call| call.begin < shown.end && call.end >= shown.start);
            let is_wide =
                |call: &&Call| (call.end - call.begin) * 200 >= 3 * (to - from) && call.end - call.begin > step;
            let (wide, narrow): (Vec<&Call>, Vec<&Call>) = calls.partition(is_wide);
            let drawn = rows(&picture["rows"][lane]["calls"]);
            let is_drawn =
                |call: &Call| drawn.iter().any(|shape| shape[..3] == [call.begin, call.end, call.site.into()]);
            assert!(wide.iter().all(|call| is_drawn(call)), "{range:?}");

            let rest = narrow.iter().filter(|call| !is_drawn(call));
            let expected: f64 =
                rest.map(|call| part(call.busy, call.begin, call.end, &shown)).sum::<f64>() / step as f64;
            let cells = &picture["cells"].as_array().unwrap()[lane * columns as usize..][..columns as usize];
            let shares = cells.iter().flat_map(rows).map(|share| share[1]).sum::<u64>() as f64 / 255.0;
            assert!((shares - expected).abs() < 1.5, "{range:?}: {shares} columns, not {expected}");
        }

        let messages = truth.messages.iter().filter(|message| message.sent.time < to && message.received.time >= from);
        let arrow = |&Message { sent, received, scope, tag, bytes }| {
            vec![sent.lane.into(), sent.time, received.lane.into(), received.time, scope.into(), tag as u64, bytes]
        };
        let (mut expected, mut found) = (messages.map(arrow).collect::<Vec<_>>(), rows(&picture["arrows"]["each"]));
        if expected.len() <= 1500 {
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{range:?}");
        } else {
            let bundled: u64 = rows(&picture["arrows"]["bundles"]).iter().map(|bundle| bundle[4]).sum();
            assert!(
                found.is_empty() && bundled.abs_diff(expected.len() as u64) < bundled / 100,
                "{range:?}: {bundled}"
            );
        }
    });
}

#[test]
fn a_search_finds_what_reading_every_call_would() {
    for_random_ranges(|client, trace, truth, range| {
        let site = 1 + range.end as u32 % (trace.sites.len() as u32 - 1);
        let (shortest, start) = ([0, 0, 800, 100_000][range.start as usize % 4], (range.start, 1));
        let calls = [0, 1].into_iter().flat_map(|lane| truth.calls[lane].iter().map(move |call| (call, lane as u64)));
        let calls = calls.filter(|(call, _)| call.site == site && call.busy >= shortest);
        let places = calls.clone().map(|(call, lane)| (call.begin, lane));
        let touching = calls.filter(|(call, _)| call.begin < range.end && call.end >= range.start);
        let longest = touching.min_by_key(|&(call, lane)| (!call.busy, call.begin, lane));
        let position = json!({"time": start.0, "lane": start.1, "depth": 0});
        let goals = [
            (json!({"next": position}), places.clone().filter(|&place| place > start).min()),
            (json!({"previous": position}), places.filter(|&place| place < start).max()),
            (json!({"longest": [range.start, range.end]}), longest.map(|(call, lane)| (call.begin, lane))),
        ];
        for (goal, expected) in goals {
            let found =
                client.ask("search", json!({"goal": goal, "sites": [site], "lanes": [0, 1], "shortest": shortest}));
            assert_eq!(found["time"].as_u64().zip(found["lane"].as_u64()), expected, "{goal}");
        }
    });
}

#[test]
fn a_receive_shows_its_message_and_its_wait() {
    for_random_ranges(|client, _, truth, range| {
        let Some(message) = truth.messages.iter().find(|message| message.received.time >= range.start) else { return };
        let Message { sent, received, .. } = *message;
        let call = client.ask("inspect", json!({"lane": received.lane, "time": received.time, "depth": 0}));
        let text = format!("a receive from rank {}, tag 7, room for 64 bytes", sent.lane);
        assert_eq!((&call["end"], &call["operations"][0]["text"]), (&json!(received.time), &json!(text)));
        assert_eq!(call["messages"][0][1]["sent"], sent.time);
        let wait = truth.waits.iter().find(|wait| wait.awaited == sent && wait.waiter.lane == received.lane);
        // One that has ended earlier belongs to the polls before the call.
        let wait = wait.filter(|_| Some(sent.time) > call["begin"].as_u64());
        assert_eq!(call["waits"][0]["lost"].as_u64(), wait.map(|wait| wait.lost));
        let send = client.ask("inspect", json!({"lane": sent.lane, "time": sent.time, "depth": 0}));
        assert_eq!(send["messages"], call["messages"]);
    });
}

#[test]
fn a_row_keeps_to_its_scope_and_leaves_out_hidden_functions() {
    let folder = tempfile::tempdir().unwrap();
    write_ring(folder.path(), 4, 300, 1);
    let (client, trace) = (Client::without_cache(folder.path()), open(folder.path()));
    let functions_shown = |only: Value, hidden: &[usize]| {
        let row = json!({"lanes": [0, 1, 2], "only": only});
        let question = json!({"from": 0, "to": trace.end, "width": 8000, "rows": [row], "shares": 6, "hidden": hidden});
        let picture = client.picture(question);
        let shares = picture["cells"].as_array().unwrap().iter().flat_map(rows);
        Vec::from_iter(shares.map(|share| trace.functions[share[0] as usize].as_str()).collect::<BTreeSet<_>>())
    };
    let world = json!({"scope": trace.member(0, WORLD).unwrap().scope});
    let send = trace.functions.iter().position(|name| name == "MPI_Send").unwrap();
    assert_eq!(functions_shown(json!("unscoped"), &[]), ["MPI_Init", "MPI_Test"]);
    assert_eq!(functions_shown(world.clone(), &[]), ["MPI_Barrier", "MPI_Recv", "MPI_Send"]);
    assert_eq!(functions_shown(world, &[send]), ["MPI_Barrier", "MPI_Recv"]);
}
