// Finds calls anywhere in the trace, by their function, their place and their duration.

import { chosenLanes } from "./rows.js";
import { goTo, selectInRow } from "./selection.js";
import { ask } from "./server.js";
import { derived, state, update } from "./state.js";
import { parseTime } from "./words.js";
import { rangeOfInterest, view, zoomTo } from "./zoom.js";

/** @typedef {{time: number, lane: number, depth: number}} Position */
/** @typedef {{next: Position} | {previous: Position} | {longest: [number, number]}} Goal */

const LEAST_DURATION = />\s*([\d.]+(?:\s*[mµun]?s\b)?)?/;

const query = derived(
  () => [state.query],
  () => ({
    words: state.query.replace(LEAST_DURATION, " ").toLowerCase().split(/\s+/).filter(Boolean),
    shortest: parseTime(state.query.match(LEAST_DURATION)?.[1] ?? "") ?? 0,
  }),
);

/** @param {(callee: string, place: string | null, within: string | null) => boolean} isWanted */
export function sitesWhere(isWanted) {
  const { sites, functions } = state.trace;
  return [...sites.keys()].filter((site) => isWanted(functions[sites[site][0]], sites[site][1], sites[site][2]));
}

const soughtSites = derived(
  () => [state.trace, query(), state.hidden, state.unsearched, state.names],
  () =>
    sitesWhere((callee, place, within) => {
      const text = [callee, state.names[callee], place, within].join(" ").toLowerCase();
      const isSearched = !state.hidden.includes(callee) && !state.unsearched.includes(callee);
      return isSearched && query().words.every((word) => text.includes(word));
    }),
);

/** null unless there are words to search for. */
export const matchingSites = derived(
  () => [query().words.length > 0 && soughtSites()],
  () => (query().words.length ? new Set(soughtSites()) : null),
);

/**
 * @param {Goal} goal
 * @param {{sites: number[], lanes: number[], shortest?: number}} among
 * @param {AbortSignal} [signal]
 * @returns {Promise<(Position & {end: number}) | null>}
 */
export const findCall = (goal, among, signal) => ask("search", state.trace.edition, { goal, ...among }, signal);

const LAST_CALLS_SHOWN = 12;

/** Zooms to where the job came to a halt, which a long hang squeezes into a pixel. */
export async function showLastCalls() {
  const sites = sitesWhere((callee) => !callee.startsWith("MPI_Init"));
  const last = await findCall(
    { previous: { time: state.trace.end, lane: -1, depth: 0 } },
    { sites, lanes: chosenLanes() },
  );
  if (!last) return;
  let first = last;
  for (let step = 1; step < LAST_CALLS_SHOWN; step++) {
    first = (await findCall({ previous: first }, { sites, lanes: [last.lane] })) ?? first;
  }
  const length = Math.max(last.time - first.time, 1000);
  zoomTo(last.time - 1.1 * length, last.time + 0.4 * length);
}

let searching = new AbortController();

/**
 * Goes to what the first fruitful goal finds.
 * @param {Goal[]} goals
 * @param {Parameters<typeof findCall>[1]} among
 */
async function goToFirst(goals, among) {
  searching.abort();
  searching = new AbortController();
  for (const goal of goals) {
    const found = await findCall(goal, among, searching.signal);
    if (found) {
      goTo(found.lane, found.time, { depth: found.depth });
      return true;
    }
  }
  return false;
}

/**
 * From the selection, or else from the edge of the view.
 * @param {boolean} isForwards
 * @returns {Goal}
 */
function onwards(isForwards) {
  const { inspected, selection } = state;
  const edge = { time: view()[isForwards ? 0 : 1], lane: -1, depth: 0 };
  const time = inspected?.kind === "computing" ? selection?.time : inspected?.begin;
  const start = inspected && time !== undefined ? { time, lane: inspected.lane, depth: inspected.depth } : edge;
  return isForwards ? { next: start } : { previous: start };
}

/**
 * Returns whether there is a match. It goes round at the trace's ends.
 * @param {"next" | "previous" | "longest"} which
 */
export function search(which) {
  const among = { sites: soughtSites(), lanes: chosenLanes(), shortest: query().shortest };
  const afresh = { time: which === "next" ? 0 : state.trace.end, lane: -1, depth: 0 };
  update({ tab: "Selection" });
  if (which === "longest") return goToFirst([{ longest: rangeOfInterest() }], among);
  return goToFirst([onwards(which === "next"), which === "next" ? { next: afresh } : { previous: afresh }], among);
}

/** @param {string} name a function's */
export function goToLongest(name) {
  update({ tab: "Selection" });
  return goToFirst([{ longest: rangeOfInterest() }], {
    sites: sitesWhere((callee) => callee === name),
    lanes: chosenLanes(),
  });
}

/**
 * Selects the neighbouring call of the same thread.
 * @param {boolean} isForwards
 */
export function stepInLane(isForwards) {
  if (!state.inspected) return selectInRow(1);
  const sites = sitesWhere((callee) => !state.hidden.includes(callee));
  return goToFirst([onwards(isForwards)], { sites, lanes: [state.inspected.lane] });
}
