// Which rows there are, and where on the screen.

import { clamp, derived, state, update } from "./state.js";
import { laneName } from "./trace.js";

/** @typedef {"all" | "unscoped" | {scope: number}} Only */
/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} label
 * @property {number[]} lanes
 * @property {Only} only which of their calls it shows
 * @property {Row[]} children
 * @property {number} level
 * @property {boolean} isOpen
 */
/** @typedef {{first: number, count: number, lanes: number[], only: Only}} Band one row, or several that are too thin */

const TALLEST_FITTED = 80;
const TALLEST = 160;
const THINNEST_BAND = 2;
/** With more lanes than this, groups begin folded. */
const LANES_UNFOLDED = 32;

/**
 * @param {string} id
 * @param {string} label
 * @param {number[]} lanes
 * @param {Only} only
 * @param {Row[]} children
 * @returns {Row}
 */
function row(id, label, lanes, only, children = []) {
  return { id, label, lanes, only, children, level: 0, isOpen: false };
}

/** @param {string} prefix @param {number[]} lanes @param {Only} only */
function rankRows(prefix, lanes, only) {
  const { trace } = state;
  return [...Map.groupBy(lanes, (lane) => trace.lanes[lane][0])].map(([rank, lanes]) => {
    const threads = lanes.map((lane) => {
      const [, thread] = trace.lanes[lane];
      return row(`${prefix}${rank}.${thread}`, `thread ${thread}`, [lane], only);
    });
    return row(prefix + rank, `rank ${rank}`, lanes, only, lanes.length > 1 ? threads : []);
  });
}

/** @param {string} id @param {string} label @param {number[]} lanes @param {Only} only */
const group = (id, label, lanes, only) => row(id, label, lanes, only, rankRows(`${id}/`, lanes, only));

function tree() {
  const { trace } = state;
  const lanes = [...trace.lanes.keys()];
  switch (state.grouping) {
    case "thread":
      return lanes.map((lane) => row(trace.lanes[lane].slice(0, 2).join("."), laneName(trace, lane), [lane], "all"));
    case "host": {
      const hosts = Map.groupBy(lanes, (lane) => trace.ranks[trace.lanes[lane][0]][0]);
      return [...hosts].map(([host, lanes]) => group(`@${host}`, host || "an unknown host", lanes, "all"));
    }
    case "scope": {
      const scopes = trace.scope_users.map(([scope, lanes]) =>
        group(`c${scope}`, trace.scopes[scope], lanes, { scope }),
      );
      return [...scopes, group("c", "other calls", lanes, "unscoped")];
    }
    default:
      return rankRows("", lanes, "all");
  }
}

export const rows = derived(
  () => [state.trace, state.grouping, state.flipped, state.removed, state.order],
  () => {
    const [flipped, removed] = [new Set(state.flipped), new Set(state.removed)];
    const places = new Map(state.order.map((id, place) => [id, place]));
    /** @param {Row} row */
    const place = (row) => places.get(row.id) ?? places.size;
    /** @param {Row[]} siblings @param {number} level @returns {Row[]} */
    const unfold = (siblings, level) =>
      siblings
        .filter(({ id }) => !removed.has(id))
        .sort((a, b) => place(a) - place(b))
        .flatMap((row) => {
          const isOpen = row.children.length > 0 && state.trace.lanes.length <= LANES_UNFOLDED !== flipped.has(row.id);
          return [{ ...row, level, isOpen }, ...(isOpen ? unfold(row.children, level + 1) : [])];
        });
    return unfold(tree(), 0);
  },
);

function fittedHeight() {
  const height = Math.min(TALLEST_FITTED, state.height / Math.max(rows().length, 1));
  return height >= 8 ? Math.floor(height) : height;
}

export const rowHeight = () => Math.min(state.rowHeight, TALLEST) || fittedHeight();

/** In rows. */
export const scrolled = () => clamp(state.scroll, 0, rows().length - state.height / rowHeight());

/** @param {number} index of a row */
export const yOf = (index) => (index - scrolled()) * rowHeight();

/**
 * With a fraction.
 * @param {number} y
 */
export const rowAt = (y) => y / rowHeight() + scrolled();

/** @param {number} factor @param {number} [y] stays where it is */
export function scaleRows(factor, y = 0) {
  const wanted = Math.min(rowHeight() * factor, TALLEST);
  const height = wanted >= 8 ? Math.round(wanted) : wanted;
  const fits = factor < 1 && height <= fittedHeight() && rowHeight() * rows().length > state.height;
  update({
    rowHeight: fits || height < Math.min(fittedHeight(), 4) ? 0 : height,
    scroll: Math.max(0, rowAt(y) - y / height),
  });
}

const rowsInABand = () => Math.ceil(THINNEST_BAND / rowHeight());
const firstBand = () => Math.floor(scrolled() / rowsInABand());
const endOfBands = () => Math.ceil(Math.min(rowAt(state.height), rows().length) / rowsInABand());

/** Those in view. */
export const bands = derived(
  () => [rows(), rowsInABand(), firstBand(), endOfBands()],
  () =>
    Array.from({ length: endOfBands() - firstBand() }, (_, index) => {
      const first = (firstBand() + index) * rowsInABand();
      const members = rows().slice(first, first + rowsInABand());
      const { only } = members[0];
      const lanes = [...new Set(members.flatMap((member) => (member.only === only ? member.lanes : [])))];
      return { first, count: members.length, lanes, only };
    }),
);

/** @param {Only} only */
const scopeOf = (only) => (typeof only === "string" ? only : only.scope);

/** Finds the innermost row that shows a lane's calls on a scope. */
export const rowFinder = derived(
  () => [rows()],
  () => {
    /** @type {Map<string | number, Map<number, number>>} */
    const byScope = new Map();
    rows().forEach(({ lanes, only }, index) => {
      const byLane = byScope.get(scopeOf(only)) ?? new Map();
      byScope.set(scopeOf(only), byLane);
      lanes.forEach((lane) => byLane.set(lane, index));
    });
    /** @param {number} lane @param {number | null} [scope] */
    return (lane, scope) =>
      byScope.get("all")?.get(lane) ?? byScope.get(scope ?? "")?.get(lane) ?? byScope.get("unscoped")?.get(lane);
  },
);

/** Those of the marked rows, or else of all rows. Searches and statistics keep to them. */
export const chosenLanes = derived(
  () => [rows(), state.marked],
  () => {
    const ids = new Set(state.marked);
    const marked = rows().filter(({ id }) => ids.has(id));
    const chosen = marked.length ? marked : rows().filter(({ isOpen }) => !isOpen);
    return [...new Set(chosen.flatMap(({ lanes }) => lanes))];
  },
);

/** @param {number} index */
export function revealRow(index) {
  update({ scroll: Math.max(0, clamp(scrolled(), index + 1 - state.height / rowHeight(), index)) });
}

/**
 * Puts a row where another is.
 * @param {string} id
 * @param {string} target
 */
export function moveRow(id, target) {
  const ids = rows().map((row) => row.id);
  if (ids.includes(id)) update({ order: ids.filter((other) => other !== id).toSpliced(ids.indexOf(target), 0, id) });
}

/**
 * The largest mean first.
 * @param {(lane: number) => number} value
 */
export function sortRows(value) {
  const means = rows().map(({ id, lanes }) => ({
    id,
    mean: lanes.reduce((sum, lane) => sum + value(lane), 0) / lanes.length,
  }));
  update({ order: means.sort((a, b) => b.mean - a.mean).map(({ id }) => id), scroll: 0 });
}
