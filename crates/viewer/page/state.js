// All that the page shows. Its values are replaced, never changed, so that a watcher can compare them.

import { NO_TRACE } from "./trace.js";

/** @typedef {[from: number, to: number]} Range */
/** @typedef {{rank: number, thread: number, time: number, depth: number, slack?: number}} Selection */

/** What a link restores. */
export const USUAL_VIEW = {
  /** @type {Range | null} null for the whole run */
  zoom: null,
  /** @type {Range | null} */
  measured: null,
  /** @type {Selection | null} */
  selection: null,
  /** @type {number[]} times */
  pins: [],
  grouping: "rank",
  /** In pixels; 0 fits all rows. */
  rowHeight: 0,
  /** In rows. */
  scroll: 0,
  /** @type {string[]} rows that are not folded as usual */
  flipped: [],
  /** @type {string[]} */
  marked: [],
  /** @type {string[]} */
  removed: [],
  /** @type {string[]} rows that were moved or sorted */
  order: [],
  shading: "stacked",
  /** A sampled one; the first if there is none of this name. */
  variable: "",
  arrows: true,
  waits: true,
  path: false,
  /** @type {string[]} functions */
  hidden: [],
  /** @type {string[]} */
  unsearched: [],
  /** @type {Record<string, string>} by function */
  colours: {},
  /** @type {Record<string, string>} */
  names: {},
  query: "",
  tab: "Selection",
};

export const state = {
  ...USUAL_VIEW,
  trace: NO_TRACE,
  /** What the server is doing. */
  status: "",
  /** Why a question has failed. It is shown until the view next changes. */
  fault: "",
  isFollowing: true,
  isDark: false,
  /** Of the rows' canvas. */
  width: 1,
  height: 1,
  /** @type {import("./picture.js").Picture | null} */
  picture: null,
  /** @type {import("./samples.js").Samples | null} */
  samples: null,
  /** The picture is the best that there is for this view. */
  isSettled: false,
  /** @type {import("./picture.js").Picture | null} */
  overview: null,
  /** @type {import("./statistics.js").Statistics | null} */
  statistics: null,
  /** @type {import("./selection.js").Inspection | null} */
  inspected: null,
  /** @type {import("./panels/findings.js").Flag[]} */
  flags: [],
  /** @type {Record<string, {title: string, isReversed: boolean}>} by table */
  sorting: {},
};

/** @type {(() => void)[]} */
const watchers = [];
let isNoticeDue = false;

/** @param {Partial<typeof state>} changes */
export function update(changes) {
  Object.assign(state, changes);
  if (isNoticeDue) return;
  isNoticeDue = true;
  queueMicrotask(() => {
    isNoticeDue = false;
    watchers.forEach((watcher) => watcher());
  });
}

/**
 * A function that computes its value anew only when one of its inputs has been replaced.
 * @template Value
 * @param {() => unknown[]} inputs
 * @param {() => Value} compute
 */
export function derived(inputs, compute) {
  /** @type {{inputs: unknown[], value: Value} | undefined} */
  let last;
  return () => {
    const now = inputs();
    if (last?.inputs.length !== now.length || last.inputs.some((input, index) => input !== now[index])) {
      last = { inputs: now, value: compute() };
    }
    return last.value;
  };
}

/**
 * Runs the effect whenever one of its inputs has been replaced. Its signal aborts when it runs again.
 * @param {() => unknown[]} inputs
 * @param {(signal: AbortSignal) => unknown} effect
 */
export function watch(inputs, effect) {
  let running = new AbortController();
  watchers.push(
    derived(inputs, () => {
      running.abort();
      running = new AbortController();
      effect(running.signal);
    }),
  );
}

/**
 * The list with the item added, or without it if it was there.
 * @template Item
 * @param {Item[]} list
 * @param {Item} item
 */
export const toggled = (list, item) => (list.includes(item) ? list.filter((other) => other !== item) : [...list, item]);

/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
