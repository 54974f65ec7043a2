// Time by function and by row, in the measured or visible range.

import { WAIT_COLOURS, colourOf, titleOf } from "../colours.js";
import { bar, line, link, make, pane, quiet, swatch } from "../dom.js";
import { sortRows } from "../rows.js";
import { goToLongest } from "../search.js";
import { state } from "../state.js";
import { lifetime, sum, totals } from "../statistics.js";
import { numbers, table } from "../table.js";
import { WAIT_KINDS, laneName } from "../trace.js";
import { duration, grouped, moment, percent } from "../words.js";

/** @typedef {import("../statistics.js").FunctionSums} FunctionSums */

const MOST_LANES = 128;

/** @param {FunctionSums[]} functions @param {number} time */
function byFunction(functions, time) {
  /** @type {import("../table.js").Column<FunctionSums>[]} */
  const columns = [
    {
      title: "Function",
      kind: "name",
      value: ({ name }) => titleOf(name),
      show: ({ name }) => make("span", {}, swatch(colourOf(name)), titleOf(name)),
    },
    numbers("Calls", ({ count }) => count, grouped, "Those that begin in the range"),
    numbers("Share", ({ exclusive }) => exclusive / time, percent),
    numbers("Exclusive", ({ exclusive }) => exclusive, duration, "Without nested calls"),
    numbers("Inclusive", ({ inclusive }) => inclusive, duration, "With nested calls"),
    numbers("Mean", ({ inclusive, count }) => inclusive / Math.max(count, 1), duration),
    {
      title: "Longest",
      kind: "number",
      value: ({ longest }) => longest,
      show: ({ name, longest }) => link(duration(longest), () => goToLongest(name)),
    },
  ];
  return table(
    "functions",
    columns,
    functions.filter(({ count, inclusive }) => count + inclusive > 0),
    "Share",
  );
}

/** @param {import("../statistics.js").Statistics} statistics @param {number[]} lanes */
function byLane(statistics, lanes) {
  const { trace, range, lanes: sums } = statistics;
  /** @param {number} lane @param {number} time */
  const share = (lane, time) => time / Math.max(1, lifetime(statistics, lane));
  /** @param {number} lane */
  const inMpi = (lane) => share(lane, sum(sums[lane].calls.map(([, , , exclusive]) => exclusive)));
  /** @param {number} lane */
  const waiting = (lane) => share(lane, sum(sums[lane].waits));
  /** @param {number} lane @param {string} name @param {string} colour @param {number} time */
  const part = (lane, name, colour, time) => ({
    share: share(lane, time),
    colour,
    title: `${name}: ${duration(time)}`,
  });
  /** @param {number} lane */
  const callsBar = (lane) => {
    const calls = sums[lane].calls.toSorted(([a], [b]) => a - b);
    return bar(
      calls.map(([callee, , , time]) =>
        part(lane, titleOf(trace.functions[callee]), colourOf(trace.functions[callee]), time),
      ),
    );
  };
  /** @type {import("../table.js").Column<number>[]} */
  const columns = [
    { title: "Row", value: (lane) => -lane, show: (lane) => laneName(trace, lane) },
    numbers("In MPI", inMpi, percent),
    { title: "", kind: "name", show: callsBar },
    numbers("Waiting", waiting, percent),
    {
      title: "",
      show: (lane) => bar(sums[lane].waits.map((time, kind) => part(lane, WAIT_KINDS[kind], WAIT_COLOURS[kind], time))),
    },
    numbers("Critical", (lane) => sums[lane].path / (range[1] - range[0]), percent, "Its share of the critical path"),
  ];
  const more =
    lanes.length > MOST_LANES && quiet(` The table shows the first ${MOST_LANES} of ${grouped(lanes.length)}.`);
  return [
    line(
      quiet("Sort the timeline's rows by "),
      link("time in MPI", () => sortRows(inMpi)),
      quiet(" or "),
      link("waiting", () => sortRows(waiting)),
      quiet("."),
      more,
    ),
    table("lanes", columns, lanes, "Row", MOST_LANES),
  ];
}

/** @type {import("./tabs.js").Panel} */
export const statisticsPanel = {
  inputs: () => [totals(), state.sorting, state.colours, state.names],
  panes() {
    const [{ statistics }, sums] = [state, totals()];
    if (!statistics || !sums) return [];
    const caption = line(
      make("b", {}, sums.caption),
      quiet(`, from ${moment(statistics.range[0])} to ${moment(statistics.range[1])}`),
    );
    return [pane(caption, byFunction(sums.functions, sums.time)), pane(...byLane(statistics, sums.lanes))];
  },
};
