// Draws what lies on top of the rows: the selection, the measured range, findings, and who waits for whom in a hang.

import { WAIT_COLOURS, theme } from "../colours.js";
import { rowFinder } from "../rows.js";
import { rowOf } from "../selection.js";
import { state } from "../state.js";
import { xOf } from "../zoom.js";
import { drawArrow, lineOf } from "./arrows.js";
import { anatomy, insetOf, middleOf, topOf } from "./calls.js";
import { across, badge, hatching } from "./canvas.js";

/** @typedef {import("./canvas.js").Pen} Pen */

const MOST_HANG_ARROWS = 64;

/** @param {Pen} pen */
export function drawMarks(pen) {
  drawGaps(pen);
  if (state.inspected) drawSelection(pen, state.inspected);
  drawHang(pen);
  for (const { lane, time, code, isError } of state.flags) {
    const [row, x] = [rowFinder()(lane), xOf(time)];
    if (row === undefined || x < 0 || x > state.width) continue;
    const colour = isError ? theme().alarm : theme().caution;
    pen.fillStyle = colour;
    pen.fillRect(x - 1, topOf(row), 2, anatomy().body);
    badge(pen, code, x, Math.max(8, topOf(row)), colour);
  }
  pen.fillStyle = theme().accent;
  state.pins.forEach((time) => pen.fillRect(Math.round(across(time, time)[0]), 0, 1, state.height));
  if (state.measured) {
    const [x, width] = across(...state.measured);
    pen.fillRect(Math.round(x), 0, 1, state.height);
    pen.fillRect(Math.round(x + width), 0, 1, state.height);
    pen.fillStyle = `${theme().accent}20`;
    pen.fillRect(x, 0, width, state.height);
  }
}

/**
 * Where nothing was recorded, an empty row does not mean computing.
 * @param {Pen} pen
 */
function drawGaps(pen) {
  const { pauses, whole_until, end, lanes, lanesOf } = state.trace;
  pen.fillStyle = hatching(pen, theme().faded);
  pauses.forEach(([lane, time, isPause], index) => {
    const [[rank, , , laneEnd], next] = [lanes[lane], pauses[index + 1]];
    const [x, width] = across(time, next?.[0] === lane ? next[1] : laneEnd);
    for (const row of isPause && width >= 2 ? lanesOf[rank].map((lane) => rowFinder()(lane)) : []) {
      if (row !== undefined) pen.fillRect(x, topOf(row), width, anatomy().body);
    }
  });
  if (whole_until !== null) {
    const [x, width] = across(whole_until, end);
    pen.fillRect(x, 0, width, state.height);
    if (width > 0 && x < state.width) badge(pen, "the trace is cut", x + width / 2, 10, theme().quiet);
  }
}

/**
 * Arcs at the trace's end, from each blocked rank to those that it waits for.
 * @param {Pen} pen
 */
function drawHang(pen) {
  const { verdict, activities, lanesOf, end } = state.trace;
  const x = xOf(end) - 14;
  if (verdict.kind === "none" || x > state.width + 200) return;
  const pairs = activities.flatMap(({ ranks, waits_for, each_waits_for }) =>
    ranks
      .slice(0, MOST_HANG_ARROWS)
      .flatMap((rank, index) => (each_waits_for[index] ?? waits_for).slice(0, 4).map((awaited) => [rank, awaited])),
  );
  for (const pair of pairs.slice(0, MOST_HANG_ARROWS)) {
    const [from, to] = pair.map((rank) => rowFinder()(lanesOf[rank]?.[0]));
    if (from === undefined || to === undefined || from === to) continue;
    const side = Math.sign(to - from) * Math.min(6, anatomy().body / 5);
    const [y1, y2] = [middleOf(from) + side, middleOf(to) - side];
    const bulge = x - Math.min(170, (from < to ? 34 : 58) + Math.abs(y2 - y1) / 4);
    const arc = new Path2D(`M${x} ${y1}C${bulge} ${y1} ${bulge} ${y2} ${x - 8} ${y2}`);
    Object.assign(pen, { strokeStyle: theme().paper, lineWidth: 4.5 });
    pen.stroke(arc);
    Object.assign(pen, { strokeStyle: theme().alarm, fillStyle: theme().alarm, lineWidth: 2 });
    pen.stroke(arc);
    drawArrow(pen, [x - 14, y2, x + 4, y2], 10);
  }
  pen.lineWidth = 1;
}

/** @param {Pen} pen @param {import("../selection.js").Inspection} inspected */
function drawSelection(pen, inspected) {
  const { lane, begin, end, depth, kind, messages, waits } = inspected;
  const inset = insetOf(depth, kind === "polls");
  const row = rowOf(inspected);
  pen.lineWidth = 2;
  pen.setLineDash([4, 3]);
  for (const wait of waits) {
    const line = lineOf([wait.awaited, wait.end, lane, wait.end]);
    pen.strokeStyle = pen.fillStyle = WAIT_COLOURS[wait.kind];
    if (line) drawArrow(pen, line, 9);
  }
  pen.setLineDash([]);
  pen.strokeStyle = pen.fillStyle = theme().ink;
  for (const [to, { from, sent, received, scope }] of messages) {
    const line = lineOf([from, sent, to, received, scope]);
    if (line) drawArrow(pen, line, 10);
  }
  if (row !== undefined) {
    const [x, width] = across(begin, end);
    pen.strokeRect(x, topOf(row) + inset, Math.max(width, 2), Math.max(anatomy().body - inset, 2));
  }
  pen.lineWidth = 1;
}
