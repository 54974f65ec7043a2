// The range of time in view, and its history.

import { clamp, derived, state, update } from "./state.js";

/** @typedef {import("./state.js").Range} Range */

const NARROWEST = 20;
/** Changes that follow each other this closely are one step of the history. */
const ONE_GESTURE_MS = 500;

/** @type {{earlier: (Range | null)[], later: (Range | null)[]}} */
export const zooms = { earlier: [], later: [] };
let lastGesture = -Infinity;

/** @param {number} from @param {number} to @returns {Range} */
function withinRun(from, to) {
  const length = Math.round(Math.min(Math.max(to - from, NARROWEST), state.trace.end));
  const start = Math.round(clamp((from + to - length) / 2, 0, state.trace.end - length));
  return [start, start + length];
}

export const view = derived(
  () => [state.zoom, state.trace.end],
  () => withinRun(...(state.zoom ?? [0, state.trace.end])),
);

/** What statistics are about. */
export const rangeOfInterest = () => state.measured ?? view();

/** @param {number} time */
export function xOf(time) {
  const [from, to] = view();
  return ((time - from) / (to - from)) * state.width;
}

/** @param {number} x */
export function timeAt(x) {
  const [from, to] = view();
  return from + (x / state.width) * (to - from);
}

export const timeInAPixel = () => (view()[1] - view()[0]) / state.width;

/** @param {Range | null} zoom */
function show(zoom) {
  update({ zoom, isFollowing: !zoom || zoom[1] >= state.trace.end });
}

/**
 * @param {number} from
 * @param {number} to
 * @param {boolean} [isGradual] it is one of many small changes
 */
export function zoomTo(from, to, isGradual = false) {
  const range = withinRun(from, to);
  if (range[0] === view()[0] && range[1] === view()[1]) return;
  if (!isGradual || performance.now() - lastGesture > ONE_GESTURE_MS) zooms.earlier.push(state.zoom);
  zooms.later = [];
  lastGesture = isGradual ? performance.now() : -Infinity;
  show(range[1] - range[0] === state.trace.end ? null : range);
}

/** @param {number} factor above 1 to zoom in @param {number} [around] a time that stays where it is */
export function zoomBy(factor, around = (view()[0] + view()[1]) / 2) {
  const [from, to] = view();
  const scale = Math.max(1 / factor, NARROWEST / (to - from));
  zoomTo(around - (around - from) * scale, around + (to - around) * scale, true);
}

/** @param {number} screens */
export function panBy(screens) {
  const [from, to] = view();
  const shift = Math.sign(screens) * Math.ceil(Math.abs(screens) * (to - from));
  zoomTo(from + shift, to + shift, true);
}

export const zoomHome = () => zoomTo(0, state.trace.end);

/**
 * With room at both sides.
 * @param {number} begin
 * @param {number} end
 * @param {number} [margin]
 */
export const frame = (begin, end, margin = 0.25) =>
  zoomTo(begin - (end - begin) * margin, end + (end - begin) * margin);

/**
 * Pans as far as is needed, and zooms in if it would be too small to see.
 * @param {number} begin
 * @param {number} end
 */
export function reveal(begin, end) {
  const [from, to] = view();
  const length = end - begin < 3 * timeInAPixel() ? Math.min(to - from, Math.max(50 * (end - begin), 1000)) : to - from;
  if (length === to - from && begin < to && end > from) return;
  const middle = Math.min((begin + end) / 2, begin + length / 4);
  zoomTo(middle - length / 2, middle + length / 2);
}

/** @param {"earlier" | "later"} direction */
export function retrace(direction) {
  const zoom = zooms[direction].pop();
  if (zoom === undefined) return;
  zooms[direction === "earlier" ? "later" : "earlier"].push(state.zoom);
  lastGesture = -Infinity;
  show(zoom);
}

/** @param {number} a @param {number} b */
export function measure(a, b) {
  const [from, to] = [Math.min(a, b), Math.max(a, b)].map((time) => Math.round(clamp(time, 0, state.trace.end)));
  update({ measured: from < to ? [from, to] : null });
}
