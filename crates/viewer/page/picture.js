// Fetches what the rows show: a quick draft while the view moves, and a sharp picture once it rests.

import { bands, rowHeight } from "./rows.js";
import { pause, request } from "./server.js";
import { clamp, derived, state, update, watch } from "./state.js";
import { view } from "./zoom.js";

/** @typedef {[begin: number, end: number, site: number, depth: number, kind: number, count: number]} CallShape */
/** @typedef {[begin: number, end: number, kind: number, awaited: number]} WaitShape */
/** @typedef {[begin: number, end: number, next: number]} StepShape */
/**
 * @typedef {[from: number, sent: number, to: number, received: number, scope: number, tag: number, bytes: number |
 *   null]} Arrow
 */
/** @typedef {[from: number, to: number, begin: number, end: number, count: number, bytes: number]} Bundle */
/** @typedef {"calls" | "waits" | "path"} Layer */
/**
 * As the server's `picture` describes it, and what it was asked for.
 * @typedef {object} Picture
 * @property {number} origin
 * @property {number} step
 * @property {number} columns
 * @property {boolean} is_rough
 * @property {{calls: CallShape[], waits: WaitShape[], path: StepShape[]}[]} rows
 * @property {{each: Arrow[], bundles: Bundle[]}} arrows
 * @property {Uint8Array} cells
 * @property {Record<Layer, number[]>} starts where each row's cells begin
 * @property {import("./rows.js").Band[]} bands
 * @property {import("./trace.js").Trace} trace
 */

export const POLLS = 1;
export const UNFINISHED = 2;
/** Lower rows have no room for shapes of their own, and blend their shares. */
export const LOWEST_DETAILED = 8;
const REST_MS = 80;
const WIDEST = 8192;

/**
 * @param {import("./rows.js").Band[]} bands
 * @param {{from: number, to: number, shares: number, waits?: boolean, path?: boolean, draft?: boolean}} question
 * @param {AbortSignal} [signal]
 * @returns {Promise<Picture>}
 */
async function fetchPicture(bands, question, signal) {
  const { trace } = state;
  const rows = bands.map(({ lanes, only }) => ({ lanes, only }));
  const hidden = state.hidden.map((name) => trace.functions.indexOf(name)).filter((index) => index >= 0);
  const width = clamp(Math.round(state.width), 1, WIDEST);
  const response = await request("picture", trace.edition, { width, rows, hidden, ...question }, signal);
  const answer = await response.arrayBuffer();
  const length = new DataView(answer).getUint32(0, true);
  const picture = JSON.parse(new TextDecoder().decode(new Uint8Array(answer, 4, length)));
  const cells = new Uint8Array(answer, 4 + length);
  /** @type {Picture["starts"]} */
  const starts = { calls: [], waits: [], path: [] };
  const layers = [starts.calls, ...(question.waits ? [starts.waits] : []), ...(question.path ? [starts.path] : [])];
  for (let at = 0, index = 0; at < cells.length; index++) {
    layers[index % layers.length].push(at);
    for (let column = 0; column < picture.columns; column++) at += 1 + 3 * cells[at];
  }
  return { ...picture, cells, starts, bands, trace };
}

/**
 * The kinds in one column, the largest first, each with its share of the time.
 * @param {Picture} picture
 * @param {Layer} layer
 * @param {number} row
 * @param {number} time
 */
export function sharesAt({ cells, starts, origin, step, columns }, layer, row, time) {
  const column = Math.floor((time - origin) / step);
  let at = starts[layer][row];
  if (at === undefined || column < 0 || column >= columns) return [];
  for (let skipped = 0; skipped < column; skipped++) at += 1 + 3 * cells[at];
  return Array.from({ length: cells[at] }, (_, index) => {
    const [low, high, share] = cells.subarray(at + 1 + 3 * index);
    return { kind: low + 256 * high, share: share / 255 };
  });
}

const isDetailed = () => rowHeight() >= LOWEST_DETAILED;

const wanted = derived(
  () => [
    view(),
    bands(),
    isDetailed(),
    state.width,
    state.hidden,
    state.shading,
    state.arrows,
    state.waits,
    state.path,
  ],
  () => ({
    from: view()[0],
    to: view()[1],
    narrowest: isDetailed() ? Math.max(3, Math.round(bands().length / 6)) : null,
    shares: isDetailed() ? 6 : 3,
    waits: state.shading === "waits" || (state.waits && isDetailed()),
    path: state.path,
    arrows: state.arrows,
  }),
);

/** One draft is under way at a time, and is never given up, so that a long drag keeps getting pictures. */
let drafting = Promise.resolve();

/** @param {AbortSignal} signal */
async function refresh(signal) {
  update({ isSettled: false, fault: "" });
  const draft = drafting.then(async () => {
    signal.throwIfAborted();
    update({ picture: await fetchPicture(bands(), { ...wanted(), draft: true }) });
  });
  drafting = draft.catch(() => {});
  await draft;
  await pause(REST_MS, signal);
  if (state.picture?.is_rough) update({ picture: await fetchPicture(bands(), wanted(), signal) });
  update({ isSettled: true });
}

/** @param {AbortSignal} signal */
async function refreshOverview(signal) {
  const everything = [{ first: 0, count: 1, lanes: [...state.trace.lanes.keys()], only: /** @type {const} */ ("all") }];
  const question = { from: 0, to: state.trace.end, shares: 6 };
  if (!state.overview) update({ overview: await fetchPicture(everything, { ...question, draft: true }, signal) });
  await pause(4 * REST_MS, signal);
  update({ overview: await fetchPicture(everything, question, signal) });
}

export function keepPictures() {
  const isReady = () => state.trace.edition > 0 && state.width > 1;
  watch(
    () => [isReady() && wanted()],
    (signal) => isReady() && refresh(signal),
  );
  watch(
    () => [isReady(), state.trace, state.width, state.hidden],
    (signal) => isReady() && refreshOverview(signal),
  );
}
