// Exact sums for the measured range, or else for the one in view.

import { chosenLanes } from "./rows.js";
import { ask, pause } from "./server.js";
import { derived, state, update, watch } from "./state.js";
import { duration, grouped } from "./words.js";
import { rangeOfInterest } from "./zoom.js";

/**
 * @typedef {object} LaneSums
 * @property {[callee: number, count: number, inclusive: number, exclusive: number, longest: number][]} calls
 * @property {number[]} waits by kind
 * @property {number} path
 */
/** @typedef {{range: import("./state.js").Range, lanes: LaneSums[], trace: import("./trace.js").Trace}} Statistics */
/** @typedef {{name: string, count: number, inclusive: number, exclusive: number, longest: number}} FunctionSums */

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/**
 * How long a lane existed in the range.
 * @param {Statistics} statistics
 * @param {number} lane
 */
export function lifetime({ range: [from, to], trace }, lane) {
  const [, , begin, end] = trace.lanes[lane];
  return Math.max(0, Math.min(to, end) - Math.max(from, begin));
}

/** Over the chosen lanes. */
export const totals = derived(
  () => [state.statistics, chosenLanes()],
  () => {
    const { statistics } = state;
    if (!statistics) return null;
    const { trace, range } = statistics;
    const lanes = chosenLanes().filter((lane) => lane < statistics.lanes.length);
    const functions = trace.functions.map((name) => ({ name, count: 0, inclusive: 0, exclusive: 0, longest: 0 }));
    for (const [callee, count, inclusive, exclusive, longest] of lanes.flatMap(
      (lane) => statistics.lanes[lane].calls,
    )) {
      const sums = functions[callee];
      sums.count += count;
      sums.inclusive += inclusive;
      sums.exclusive += exclusive;
      sums.longest = Math.max(sums.longest, longest);
    }
    const rows =
      lanes.length < trace.lanes.length ? `, ${grouped(lanes.length)} of ${grouped(trace.lanes.length)} rows` : "";
    return {
      lanes,
      functions: functions.filter((_, index) => trace.counts[index] > 0),
      waits: [0, 1, 2].map((kind) => sum(lanes.map((lane) => statistics.lanes[lane].waits[kind]))),
      time: Math.max(1, sum(lanes.map((lane) => lifetime(statistics, lane)))),
      caption: `${duration(range[1] - range[0])} ${state.measured ? "measured" : "in view"}${rows}`,
    };
  },
);

export function keepStatistics() {
  watch(
    () => [state.trace, rangeOfInterest(), state.isSettled],
    async (signal) => {
      const { trace, statistics } = state;
      const range = rangeOfInterest();
      if (!state.isSettled || (statistics?.trace === trace && statistics.range === range)) return;
      await pause(30, signal);
      const lanes = await ask("statistics", trace.edition, { from: range[0], to: range[1] }, signal);
      update({ statistics: { range, lanes, trace } });
    },
  );
}
