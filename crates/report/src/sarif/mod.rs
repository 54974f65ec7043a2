//! SARIF 2.1.0, for code-scanning services and editors.

mod fingerprints;
mod root;

use std::path::Path;

use finding::{Finding, JobReport, Location, Place, RunReport, VerdictKind};
use serde_json::{Value, json};

use crate::Rule;
use crate::text::printable;
use root::SourceRoot;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

/// A finding on its way to being a result.
struct Alert<'a> {
    finding: &'a Finding,
    /// With its index, unless the finding is about the run itself.
    job: Option<(usize, &'a JobReport)>,
    program: &'a str,
    /// The line that the service is to mark.
    anchor: Option<&'a Location>,
}

/// Files below `source_root`, which is absolute, are named relative to it.
pub fn sarif(run: &RunReport, rules: &[Rule], source_root: &Path) -> String {
    let root = SourceRoot::new(source_root);
    let of_jobs =
        run.jobs.iter().enumerate().flat_map(|job| job.1.findings.iter().map(move |finding| (finding, Some(job))));
    let command = run.command.first().and_then(|program| program.rsplit('/').next()).unwrap_or("mpiscope");
    let alerts: Vec<Alert> = of_jobs
        .chain(run.findings.iter().map(|finding| (finding, None)))
        .map(|(finding, job)| {
            let program = job.map_or(command, |(_, job)| &job.program);
            let frames = finding.places.iter().filter(|place| !place.aside).flat_map(|place| &place.path);
            Alert { finding, job, program, anchor: own_frame(frames, &root) }
        })
        .collect();
    let results = alerts.iter().zip(fingerprints::of(&alerts, &root));
    let results: Vec<Value> = results.map(|(alert, fingerprint)| result(alert, &fingerprint, rules, &root)).collect();

    let has_failed = run.jobs.is_empty() && !run.had_no_threads();
    let mut log = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "mpiscope",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.iter().map(descriptor).collect::<Value>(),
            }},
            // An empty list of results would otherwise close every open alert.
            "invocations": [{
                "executionSuccessful": !has_failed,
                "toolExecutionNotifications":
                    has_failed.then(|| [json!({"level": "error", "message": message(run.without_jobs())})]),
            }],
            "originalUriBaseIds": {root::BASE_ID: {"uri": root.uri()}},
            "results": results,
        }],
    });
    drop_nulls(&mut log);
    format!("{log:#}\n")
}

/// The first frame that is in the repository; a service cannot show a line of a library.
fn own_frame<'a>(frames: impl Iterator<Item = &'a Location>, root: &SourceRoot) -> Option<&'a Location> {
    frames.min_by_key(|frame| (frame.line.is_none(), root.below(frame).is_none()))
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.code,
        "shortDescription": message(rule.title),
        "fullDescription": message(&rule.text.split("\n\n").next().unwrap_or_default().replace('\n', " ")),
        "help": {"text": literal(rule.text), "markdown": literal(rule.text)},
        "properties": {"tags": ["correctness"]},
    })
}

fn result(alert: &Alert, fingerprint: &str, rules: &[Rule], root: &SourceRoot) -> Value {
    let Alert { finding, job, program, anchor } = *alert;
    let mut primary = location(anchor, root);
    // GitHub refuses a whole file for one result without a physical location.
    if primary["physicalLocation"].is_null() {
        primary["physicalLocation"] = json!({"artifactLocation": {"uri": root::escape(Path::new(program))}});
    }

    let mut lines = vec![plain(&finding.message)];
    let (mut related, mut stacks) = (Vec::new(), Vec::new());
    for (id, place) in (1..).zip(&finding.places) {
        let frame = own_frame(place.path.iter(), root);
        let mut other = location(frame, root);
        // Services show a related location only where the message links to it.
        match frame.filter(|_| !other["physicalLocation"].is_null()) {
            Some(frame) => {
                lines.push(format!("[{}]({id}): {}", escape_brackets(&printable(&frame.to_string())), label(place)));
                other["id"] = id.into();
                other["message"] = message(&label(place));
                related.push(other);
            }
            None => lines.push(label(place)),
        }
        let frames: Value = place.path.iter().map(|frame| json!({"location": location(Some(frame), root)})).collect();
        let stack = json!({"message": message(&label(place)), "frames": frames});
        if !place.path.is_empty() && !stacks.contains(&stack) {
            stacks.push(stack);
        }
    }
    lines.extend(finding.notes.iter().map(|note| plain(note)));
    let explained = job.map(|(_, job)| job).filter(|job| std::ptr::eq(finding, &job.findings[0]));
    if let Some(verdict) = explained.map(|job| &job.verdict).filter(|verdict| verdict.kind != VerdictKind::None) {
        lines.push(format!("verdict: {}", plain(&verdict.summary)));
        lines.extend(verdict.next.iter().map(|next| format!("next: {}", plain(next))));
    }

    json!({
        "ruleId": finding.code,
        "ruleIndex": rules.iter().position(|rule| rule.code == finding.code),
        "level": finding.severity,
        "message": message(&lines.join("\n")),
        "locations": [primary],
        "relatedLocations": related,
        "stacks": stacks,
        "partialFingerprints": {fingerprints::KEY: fingerprint},
        "properties": {"job": job.map(|(index, _)| index), "program": program, "ranks": finding.ranks.to_string()},
    })
}

fn label(place: &Place) -> String {
    let what = if place.label.is_empty() { &place.callee } else { &place.label };
    plain(format!("{}: {what}", place.ranks).trim_end_matches([':', ' ']))
}

fn location(frame: Option<&Location>, root: &SourceRoot) -> Value {
    let Some(frame) = frame else { return json!({}) };
    let physical = match (root.artifact(frame), &frame.module) {
        (Some(artifact), _) => {
            let snippet = frame.source.as_ref().map(|source| json!({"text": source}));
            let region = frame.line.filter(|&line| line > 0).map(|line| json!({"startLine": line, "snippet": snippet}));
            json!({"artifactLocation": artifact, "region": region})
        }
        (None, Some(module)) => json!({
            "artifactLocation": {"uri": root::escape(Path::new(module))},
            "address": frame.address.map(|address| json!({"absoluteAddress": address})),
        }),
        (None, None) => Value::Null,
    };
    let logical = frame.function.as_ref().map(|name| json!([{"fullyQualifiedName": name, "kind": "function"}]));
    json!({"physicalLocation": physical, "logicalLocations": logical})
}

fn message(text: &str) -> Value {
    json!({"text": literal(text)})
}

/// A single brace would begin a placeholder.
fn literal(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// Text that holds the user's names, and must not become a link.
fn plain(text: &str) -> String {
    if text.contains("](") { escape_brackets(&printable(text)) } else { printable(text) }
}

fn escape_brackets(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")
}

/// SARIF leaves out what is unknown.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
