// The communication matrix of the measured or visible range, and its busiest pairs.

import { theme } from "../colours.js";
import { bar, choice, line, link, make, pane, quiet } from "../dom.js";
import { begin } from "../draw/canvas.js";
import { hideTip, showTip } from "../hover.js";
import { ask } from "../server.js";
import { state, update } from "../state.js";
import { sum } from "../statistics.js";
import { numbers, table } from "../table.js";
import { counted, duration, grouped, size } from "../words.js";

/** @typedef {{row: number, column: number, Messages: number, Bytes: number, Time: number}} Cell */
/** @typedef {{sender: number, receiver: number, ranks: number}} Part */
/** @typedef {{cells: Cell[], part: Part, ranksInACell: number, side: number, largest: number}} Matrix */

const MEASURES = /** @type {const} */ (["Bytes", "Messages", "Time"]);
const AXIS = 30;
const MOST_PAIRS = 100;

/** @type {{measure: typeof MEASURES[number], part: Part | null}} */
let shown = { measure: "Bytes", part: null };

/** @param {Partial<typeof shown>} changes */
function show(changes) {
  shown = { ...shown, ...changes };
  hideTip();
  update({});
}

/** @param {Matrix} matrix @param {"sender" | "receiver"} side @param {number} index */
function ranksName({ part, ranksInACell }, side, index) {
  const first = part[side] + index * ranksInACell;
  const last = Math.min(first + ranksInACell, state.trace.ranks.length) - 1;
  return first === last ? `rank ${first}` : `ranks ${first}-${last}`;
}

/** @param {Matrix} matrix @param {Cell} cell */
const pairName = (matrix, { row, column }) =>
  `${ranksName(matrix, "sender", row)} → ${ranksName(matrix, "receiver", column)}`;

/** @param {HTMLCanvasElement} canvas @param {Matrix} matrix */
function draw(canvas, { cells, part, ranksInACell, side, largest }) {
  const length = canvas.clientHeight;
  const [pen, pitch] = [begin(canvas, length, length), (length - AXIS) / side];
  const gap = pitch > 8 ? 1 : 0;
  pen.fillStyle = theme().track;
  pen.fillRect(AXIS, AXIS, length - AXIS - gap, length - AXIS - gap);
  pen.fillStyle = theme().accent;
  for (const cell of cells) {
    pen.globalAlpha = 0.15 + (0.85 * cell[shown.measure]) / largest;
    pen.fillRect(AXIS + cell.column * pitch, AXIS + cell.row * pitch, pitch - gap, pitch - gap);
  }
  Object.assign(pen, { globalAlpha: 1, fillStyle: theme().quiet });
  pen.fillText("from ↓  to →", 0, 6);
  const every = 2 ** Math.max(0, Math.ceil(Math.log2((part.ranks + part.receiver > 100 ? 36 : 18) / pitch)));
  for (let index = 0; index < side; index += every) {
    const middle = AXIS + (index + 0.5) * pitch;
    pen.textAlign = "center";
    pen.fillText(String(part.receiver + index * ranksInACell), middle, AXIS - 7);
    pen.textAlign = "right";
    pen.fillText(String(part.sender + index * ranksInACell), AXIS - 3, middle);
  }
}

/**
 * A click enlarges a cell that stands for several ranks.
 * @param {Matrix} matrix
 */
function heatMap(matrix) {
  const { cells, part, ranksInACell, side } = matrix;
  const canvas = make("canvas", { id: "matrix", ariaLabel: "Senders down, receivers across", onpointerleave: hideTip });
  /** @param {MouseEvent} event */
  const cellAt = ({ offsetX, offsetY }) => {
    const [column, row] = [offsetX, offsetY].map((at) =>
      Math.floor(((at - AXIS) / (canvas.clientHeight - AXIS)) * side),
    );
    return cells.find((cell) => cell.row === row && cell.column === column);
  };
  canvas.onpointermove = (event) => {
    const cell = cellAt(event);
    showTip(
      event,
      cell
        ? [line(make("b", {}, pairName(matrix, cell))), `${counted(cell.Messages, "message")}, ${size(cell.Bytes)}`]
        : null,
    );
  };
  canvas.onclick = (event) => {
    const cell = cellAt(event);
    if (!cell || ranksInACell === 1) return;
    const [sender, receiver] = [part.sender + cell.row * ranksInACell, part.receiver + cell.column * ranksInACell];
    show({ part: { sender, receiver, ranks: Math.max(ranksInACell, 32) } });
  };
  new ResizeObserver(() => canvas.clientHeight > AXIS && draw(canvas, matrix)).observe(canvas);
  return make("div", { className: "pane snug" }, canvas);
}

/** @param {Matrix} matrix */
function pairs(matrix) {
  /** @type {import("../table.js").Column<Cell>[]} */
  const columns = [
    { title: "Pair", value: (cell) => pairName(matrix, cell), show: (cell) => pairName(matrix, cell) },
    {
      title: "",
      kind: "name",
      show: (cell) => bar([{ share: cell[shown.measure] / matrix.largest, colour: theme().accent }]),
    },
    numbers("Bytes", (cell) => cell.Bytes, size),
    numbers("Messages", (cell) => cell.Messages, grouped),
    numbers("Mean size", (cell) => cell.Bytes / cell.Messages, size),
    numbers("Time", (cell) => cell.Time, duration, "From each send's entry to its receive's exit, summed"),
  ];
  return table("pairs", columns, matrix.cells, shown.measure, MOST_PAIRS);
}

/** @type {import("./tabs.js").Panel} */
export const matrixPanel = {
  inputs: () => [state.statistics, shown, state.sorting, theme()],
  async panes(signal) {
    const { trace, statistics } = state;
    if (!trace.is_replayed || !statistics) return [pane(quiet("Messages are still being matched."))];
    const [[from, to], part] = [statistics.range, shown.part ?? { sender: 0, receiver: 0, ranks: trace.ranks.length }];
    /** @type {{ranks_in_a_cell: number, cells: number[][]}} */
    const answer = await ask("matrix", trace.edition, { from, to, ...part }, signal);
    const cells = answer.cells.map(([row, column, Messages, Bytes, Time]) => ({ row, column, Messages, Bytes, Time }));
    const [ranksInACell, largest] = [answer.ranks_in_a_cell, Math.max(1, ...cells.map((cell) => cell[shown.measure]))];
    const matrix = { cells, part, ranksInACell, largest, side: Math.ceil(part.ranks / ranksInACell) };
    const [count, bytes] = [sum(cells.map((cell) => cell.Messages)), sum(cells.map((cell) => cell.Bytes))];
    const caption = make(
      "div",
      {},
      choice(MEASURES, shown.measure, (measure) => show({ measure })),
      make("b", {}, `${counted(count, "message")}, ${size(bytes)}`),
      quiet(` received point to point in the ${duration(to - from)} ${state.measured ? "measured" : "in view"}. `),
      shown.part && link("Show all ranks", () => show({ part: null })),
    );
    return [heatMap(matrix), pane(caption, pairs(matrix))];
  },
};
