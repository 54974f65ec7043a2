// The selected call, or stretch of computing.

import { revealRow, rowFinder, rows } from "./rows.js";
import { ask } from "./server.js";
import { clamp, state, update, watch } from "./state.js";
import { reveal, view } from "./zoom.js";

/**
 * @typedef {object} Message
 * @property {number} from
 * @property {number} sent
 * @property {number} received
 * @property {number} scope
 * @property {number} tag
 * @property {number | null} bytes
 */
/**
 * @typedef {object} Wait
 * @property {number} kind
 * @property {number} begin
 * @property {number} end
 * @property {number} lost
 * @property {number} awaited
 * @property {number} culprit
 * @property {import("./trace.js").Code} code
 */
/**
 * As the server's `inspect` describes it, with its lane, trace and call path.
 * @typedef {object} Inspection
 * @property {"call" | "polls" | "unfinished" | "computing"} kind
 * @property {number} begin
 * @property {number} end
 * @property {number} busy
 * @property {number} count
 * @property {number} depth
 * @property {number} site
 * @property {number | null} after
 * @property {{text: string, scope: number | null, started: number | null}[]} operations
 * @property {[to: number, message: Message][]} messages
 * @property {Wait[]} waits
 * @property {number} lane
 * @property {import("./trace.js").Trace} trace
 * @property {import("./trace.js").Location[]} path
 */

export const DEEPEST = 255;
let isRevealDue = false;

/**
 * @param {number} lane
 * @param {number} time
 * @param {{depth?: number, slack?: number}} [options]
 */
export function select(lane, time, { depth = DEEPEST, slack } = {}) {
  const [rank, thread] = state.trace.lanes[lane];
  isRevealDue = false;
  update({ selection: { rank, thread, time: Math.max(0, Math.round(time)), depth, slack } });
}

/**
 * Selects, and brings it into view.
 * @param {Parameters<typeof select>} where
 */
export function goTo(...where) {
  select(...where);
  isRevealDue = true;
}

/** @param {Inspection} inspected */
export const rowOf = ({ lane, operations }) =>
  rowFinder()(lane, operations.find(({ started }) => started === null)?.scope);

/**
 * Selects what a row above or below does at the same time.
 * @param {number} step
 */
export function selectInRow(step) {
  const { inspected, selection } = state;
  let index = inspected ? (rowOf(inspected) ?? -step) + step : 0;
  while (rows()[index]?.isOpen) index += step;
  const [from, to] = view();
  const time = inspected && selection ? clamp(selection.time, from, to) : (from + to) / 2;
  if (!rows()[index]) return;
  select(rows()[index].lanes[0], time);
  revealRow(index);
}

/** Goes to the call that the selected one waited for, or to the other end of its message. */
export function goToPartner() {
  if (!state.inspected) return;
  const { lane, waits, messages } = state.inspected;
  const [to, message] = messages[0] ?? [];
  if (waits.length) goTo(waits[0].awaited, waits[0].end);
  else if (message) goTo(to === lane ? message.from : to, to === lane ? message.sent : message.received);
}

/** @param {Inspection | null} inspected */
const facts = (inspected) => JSON.stringify({ ...inspected, trace: null });

/** @param {AbortSignal} signal */
async function inspect(signal) {
  const { trace, selection } = state;
  const lane = trace.lanes.findIndex(([rank, thread]) => rank === selection?.rank && thread === selection.thread);
  const found = lane >= 0 && (await ask("inspect", trace.edition, { ...selection, lane }, signal));
  if (!found) return update({ inspected: null });
  /** @type {Inspection} */
  const inspected = { ...found, lane, trace, path: await ask("site", trace.edition, { site: found.site }, signal) };
  // A live job's next edition must not disturb someone who is reading the source.
  if (facts(inspected) !== facts(state.inspected)) update({ inspected });
  if (!isRevealDue) return;
  isRevealDue = false;
  reveal(inspected.begin, inspected.end);
  revealRow(rowOf(inspected) ?? 0);
}

export const keepSelection = () => watch(() => [state.trace, state.selection], inspect);
