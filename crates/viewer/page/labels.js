// The rows' labels, which fold, mark, move and remove them.

import { fill, find, link, make, quiet } from "./dom.js";
import { anatomy } from "./draw/calls.js";
import { ticks } from "./draw/ruler.js";
import { moveRow, rowAt, rowHeight, rows, scaleRows, scrolled, yOf } from "./rows.js";
import { state, toggled, update, watch } from "./state.js";

const LOWEST = 14;
let lastMarked = 0;

/**
 * With Shift, all rows since the last one that was clicked.
 * @param {number} index
 * @param {MouseEvent} event
 */
function mark(index, event) {
  const between = rows().slice(Math.min(index, lastMarked), Math.max(index, lastMarked) + 1);
  const extended = [...new Set([...state.marked, ...between.map(({ id }) => id)])];
  update({ marked: event.shiftKey ? extended : toggled(state.marked, rows()[index].id) });
  lastMarked = index;
}

/**
 * @param {string} text
 * @param {string} className
 * @param {string} title
 * @param {Parameters<typeof update>[0]} changes
 */
function control(text, className, title, changes) {
  /** @param {Event} event */
  const onclick = (event) => {
    event.stopPropagation();
    update(changes);
  };
  return make("button", { className: `bare ${className}`, name: title, title, ariaLabel: title, onclick }, text);
}

/** @param {number} index */
function label(index) {
  const { id, label, lanes, level, children, isOpen } = rows()[index];
  const { trace } = state;
  const rank = trace.lanes[lanes[0]][0];
  const isOneRank = lanes.every((lane) => trace.lanes[lane][0] === rank);
  const isCulprit = isOneRank && trace.verdict.culprit_ranks.includes(rank);
  const gap = rowHeight() >= 2 * LOWEST ? anatomy().gap : 0;
  const height = gap ? anatomy().body : Math.max(rowHeight(), LOWEST);
  const fold = { flipped: toggled(state.flipped, id) };
  return make(
    "div",
    {
      className: `label${state.marked.includes(id) ? " marked" : ""}${isCulprit ? " culprit" : ""}`,
      title: isOneRank ? `${label}: process ${trace.ranks[rank][1]} on ${trace.ranks[rank][0]}` : label,
      style: { top: `${yOf(index) + gap}px`, height: `${height}px`, paddingLeft: `${12 + 14 * level}px` },
      draggable: true,
      onclick: (event) => mark(index, event),
      ondragstart: (event) => event.dataTransfer?.setData("text/plain", id),
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) => {
        event.preventDefault();
        moveRow(event.dataTransfer?.getData("text/plain") ?? "", id);
      },
    },
    children.length > 0 && control(isOpen ? "▾" : "▸", "fold", `Fold or unfold ${label}`, fold),
    make("span", {}, label),
    control("×", "hide", `Remove ${label}`, { removed: [...state.removed, id] }),
  );
}

/** Thin rows are labelled at a round interval. */
function labels() {
  const every = 2 ** Math.max(0, Math.ceil(Math.log2((rowHeight() < LOWEST ? 1.5 : 1) * (LOWEST / rowHeight()))));
  const first = Math.floor(scrolled() / every);
  const length = Math.ceil(Math.min(rowAt(state.height), rows().length) / every) - first;
  return Array.from({ length }, (_, index) => label((first + index) * every));
}

export function showLabels() {
  const [column, corner] = [find("labels", HTMLElement), find("corner", HTMLElement)];
  column.onwheel = (event) => {
    if (!event.ctrlKey && !event.altKey) return;
    event.preventDefault();
    scaleRows(event.deltaY < 0 ? 1.25 : 0.8, event.clientY - column.getBoundingClientRect().top);
  };
  watch(
    () => [rows(), anatomy(), scrolled(), state.height, state.marked],
    () => fill(column, ...labels()),
  );
  const isRearranged = () => state.removed.length + state.order.length + state.marked.length > 0;
  watch(
    () => [ticks().baseText, isRearranged()],
    () => {
      const reset = link("Reset rows", () => update({ removed: [], order: [], marked: [] }));
      fill(find("overview-label", HTMLElement), isRearranged() ? reset : "Time in MPI");
      fill(corner, quiet(ticks().baseText));
    },
  );
}
