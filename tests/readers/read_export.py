"""Reads an export with its format's own library, checks its structure, and prints what it holds as JSON."""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree


def summary(calls, threads, unfinished, messages, samples=()):
    """`messages` are (sender, receiver, tag, bytes), and `samples` are (rank, variable, value)."""
    channels = Counter("{} to {}, tag {}, {} bytes".format(*message) for message in messages)
    found = {"calls": calls, "threads": threads, "unfinished": unfinished, "messages": channels}
    return found | ({"samples": samples} if samples else {})


def perfetto(path):
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

    with open(path, "rb") as file:
        trace = Trace.FromString(file.read())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "a field is not Perfetto's"

    names, keys, lines, ranks, flows = {}, {}, {}, {}, {}
    calls, depth, now, messages, unfinished = Counter(), Counter(), Counter(), [], []
    processes, counters, samples = {}, {}, []
    for packet in trace.packet:
        names.update((entry.iid, entry.name) for entry in packet.interned_data.event_names)
        keys.update((entry.iid, entry.name) for entry in packet.interned_data.debug_annotation_names)
        lines.update((entry.iid, entry.line_number) for entry in packet.interned_data.source_locations)
        if packet.track_descriptor.HasField("thread"):
            ranks[packet.track_descriptor.uuid] = packet.track_descriptor.thread.pid - 1
        descriptor = packet.track_descriptor
        if descriptor.HasField("process"):
            processes[descriptor.uuid] = descriptor.process.pid - 1
        if descriptor.HasField("counter"):
            counters[descriptor.uuid] = (processes[descriptor.parent_uuid], descriptor.name)
        if not packet.HasField("track_event"):
            continue
        event, track = packet.track_event, packet.track_event.track_uuid
        values = {keys[value.name_iid]: value.uint_value for value in event.debug_annotations}
        if event.type == TrackEvent.TYPE_COUNTER:
            samples.append((*counters[track], event.double_counter_value))
            continue
        if event.type == TrackEvent.TYPE_INSTANT:
            flows.update((flow, (ranks[track], packet.timestamp)) for flow in event.flow_ids)
            for flow in event.terminating_flow_ids:
                sender, sent = flows.pop(flow)
                assert sent <= packet.timestamp and sender == values["from"]
                messages.append((sender, ranks[track], values["tag"], values.get("bytes")))
            continue
        depth[track] += 1 if event.type == TrackEvent.TYPE_SLICE_BEGIN else -1
        assert depth[track] >= 0 and packet.timestamp >= now[track]
        now[track] = packet.timestamp
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            calls[names[event.name_iid]] += values.get("calls", 1)
            if "unfinished" in values:
                unfinished.append(lines[event.source_location_iid])
    assert not flows and not any(depth.values())
    return summary(calls, len(depth), unfinished, messages, samples)


def otf2(path):
    command = ["otf2-print", "--warnings-as-errors", "--show-all", f"{path}/traces.otf2"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True)
    assert not printed.stderr and "INVALID" not in printed.stdout, printed.stderr
    definitions, events = printed.stdout.split("=== Events")
    lines = dict(re.findall(r"^REGION +(\d+) .* Begin: (\d+)", definitions, re.MULTILINE))
    locations = re.findall(r"^LOCATION +(\d+) .* # Events: (\d+), .*<(\d+)>$", definitions, re.MULTILINE)
    ranks = {location: int(rank) for location, _, rank in locations}

    calls, counts, kinds, stacks = Counter(), Counter(), Counter(), defaultdict(list)
    sends, receives, unfinished, requests = Counter(), [], [], set()
    for kind, location, text in re.findall(r"^([A-Z_]+) +(\d+) +\d+ +(.*(?:\n +ADDITIONAL.*)?)", events, re.MULTILINE):
        counts[location] += 1
        kinds[kind] += 1
        if kind in ("ENTER", "LEAVE"):
            name, region = re.match(r'Region: "(.*?)" <(\d+)>', text).groups()
            if kind == "LEAVE":
                assert stacks[location].pop() == region
                continue
            stacks[location].append(region)
            folded = re.search(r'"calls" <\d+>; UINT64; (\d+)', text)
            calls[name] += int(folded[1]) if folded else 1
            if '"unfinished"' in text:
                unfinished.append(int(lines[region]))
        if request := re.search(r"Request: (\d+)", text):
            key = (ranks[location], request[1])
            assert (key not in requests) == (kind == "MPI_ISEND" or kind.endswith("_REQUEST")), text
            requests ^= {key}
        if envelope := re.match(r"(Receiver|Sender): \d+ \(.*?<(\d+)>\), .* Tag: (\d+), Length: (\d+)", text):
            here, there, rest = ranks[location], ranks[envelope[2]], (envelope[3], envelope[4])
            if envelope[1] == "Receiver":
                sends[(here, there, *rest)] += 1
            else:
                receives.append((there, here, *rest))
    assert all(counts[location] == int(events) for location, events, _ in locations)
    assert not any(stacks.values()) and kinds["MPI_COLLECTIVE_BEGIN"] == kinds["MPI_COLLECTIVE_END"]
    unmatched = {"sends": (sends - Counter(receives)).total(), "receives": (Counter(receives) - sends).total()}
    return summary(calls, len(stacks), unfinished, receives) | {"events": kinds, "unmatched": unmatched}


def parquet(path):
    import duckdb

    for table in ("calls", "messages", "waits", "causes", "sites", "ranks"):
        duckdb.read_parquet(f"{path}/{table}.parquet").create_view(table)

    def rows(query):
        return duckdb.sql(query).fetchall()

    assert rows(
        "select count(*) from calls where mpi_ns > end_ns - begin_ns or rank not in (select rank from ranks)"
    ) == [(0,)]
    assert rows("select sum(lost_ns) from waits") == rows("select sum(lost_ns) from causes")
    samples = Path(path, "samples.parquet")
    found = summary(
        dict(rows("select function, sum(calls) from calls group by all")),
        len(rows("select distinct rank, thread from calls")),
        [line for (line,) in rows("select line from calls join sites using (site) where kind = 'unfinished'")],
        rows("select sender, receiver, tag, bytes from messages"),
        rows(f"select rank, variable, value from '{samples}'") if samples.exists() else (),
    )
    late = "select rank, culprit, kind, lost_ns from waits join sites using (site) where function = 'MPI_Recv'"
    return found | {"late": rows(late)}


def svg(path):
    picture = ElementTree.parse(path).getroot()
    groups = {group.get("id"): list(group) for group in picture.iterfind(".//{*}g")}
    legend = [re.search(r"([\d,]+) calls?$", entry.text or "") for entry in groups["legend"]]
    return {
        "total": sum(int(entry[1].replace(",", "")) for entry in legend if entry),
        "rows": sum(1 for part in groups["rows"] if part.text),
        "unfinished": len(groups["unfinished"]),
        "arrows": len(groups["messages"]),
        "title": picture.find("{*}title").text,
    }


if __name__ == "__main__":
    readers = {"perfetto": perfetto, "otf2": otf2, "parquet": parquet, "svg": svg}
    print(json.dumps(readers[sys.argv[1]](sys.argv[2])))
