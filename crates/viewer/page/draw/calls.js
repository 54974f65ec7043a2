// Draws the rows themselves: calls, the waiting in them, and the critical path.

import { WAIT_COLOURS, inkOn, palette, theme, titleOf } from "../colours.js";
import { LOWEST_DETAILED, POLLS, UNFINISHED } from "../picture.js";
import { rowFinder, rowHeight, yOf } from "../rows.js";
import { derived, state } from "../state.js";
import { calleeOf } from "../trace.js";
import { brief, duration } from "../words.js";
import { xOf } from "../zoom.js";
import { across, hatching } from "./canvas.js";
import { sheetOf, stamp } from "./columns.js";

/** @typedef {import("./canvas.js").Pen} Pen */
/** @typedef {import("../picture.js").Picture} Picture */

/** A lower stack would have too few steps to tell one row's share from another's. */
const LOWEST_STACKED = 20;

/** From a row's top: a gap for the critical path, the calls, and a strip for the waits. */
export const anatomy = derived(
  () => [rowHeight(), state.waits, state.shading],
  () => {
    const height = rowHeight();
    if (height < LOWEST_DETAILED) return { gap: 0, body: height, strip: 0, isDetailed: false };
    const gap = Math.min(10, Math.round(height / 6));
    const strip = state.waits && state.shading !== "waits" ? Math.min(5, Math.max(2, Math.round(height / 10))) : 0;
    return { gap, body: height - gap - strip, strip, isDetailed: true };
  },
);

/**
 * Where a row's calls begin.
 * @param {number} row
 */
export const topOf = (row) => (anatomy().isDetailed ? Math.round(yOf(row)) + anatomy().gap : yOf(row));

/** @param {number} row */
export const middleOf = (row) => topOf(row) + anatomy().body / 2;

/**
 * A nested call leaves the top of the one around it free. A run of polls shows its further functions as thin lines.
 * @param {number} depth
 * @param {boolean} isPoll
 */
export const insetOf = (depth, isPoll) =>
  Math.round(anatomy().body * (1 - (isPoll && depth ? 0.2 / depth : 0.65 ** depth)));

const sheets = derived(
  () => [state.picture, palette(), anatomy(), state.shading],
  () => {
    const { picture, shading } = state;
    const lines = anatomy().body >= LOWEST_STACKED && shading !== "largest" ? anatomy().body : 1;
    return (
      picture && {
        calls: sheetOf("calls", picture, "calls", palette().byFunction, lines, shading === "largest"),
        waits: sheetOf("waits", picture, "waits", WAIT_COLOURS, shading === "waits" ? lines : 1),
        path: sheetOf("path", picture, "path", [theme().path], 1),
      }
    );
  },
);

/** @param {Pen} pen @param {Picture} picture */
export function drawCalls(pen, picture) {
  const images = sheets();
  const { body, strip, isDetailed } = anatomy();
  const { bands } = picture;
  if (!images || !bands.length) return;
  bands.forEach((band) => drawTrack(pen, picture, band));
  if (!isDetailed) {
    const [y, last] = [yOf(bands[0].first), bands[bands.length - 1]];
    const place = { row: 0, rows: bands.length, y, height: yOf(last.first + last.count) - y };
    stamp(pen, picture, images.calls, place, xOf);
    if (state.shading === "waits") stamp(pen, picture, images.waits, place, xOf);
    return;
  }
  bands.forEach(({ first, count }, row) => {
    const [y, { calls, waits }] = [topOf(first), picture.rows[row]];
    const height = body + (count - 1) * rowHeight();
    calls.forEach((call) => drawCall(pen, call, y));
    stamp(pen, picture, images.calls, { row, y, height }, xOf);
    if (strip || state.shading === "waits") {
      const place = strip ? { row, y: y + height + 1, height: strip - 1 } : { row, y, height };
      stamp(pen, picture, images.waits, place, xOf);
      for (const [begin, end, kind] of waits) {
        const [x, width] = across(begin, end);
        pen.fillStyle = WAIT_COLOURS[kind];
        pen.fillRect(x, place.y, width, place.height);
      }
    }
    if (body >= 12) calls.forEach((call, index) => drawCaption(pen, picture, call, calls[index + 1], y));
  });
}

/**
 * The time for which the band's threads existed.
 * @param {Pen} pen
 * @param {Picture} picture
 * @param {import("../rows.js").Band} band
 */
function drawTrack(pen, { trace }, { first, count, lanes }) {
  let [from, to] = [Infinity, 0];
  for (const lane of lanes) {
    const [, , begin, end] = trace.lanes[lane];
    [from, to] = [Math.min(from, begin), Math.max(to, end)];
  }
  const [x, width] = across(from, to);
  const [top, bottom] = [topOf(first), topOf(first + count - 1) + anatomy().body].map(Math.round);
  pen.fillStyle = theme().track;
  pen.fillRect(x, top, width, bottom - top);
}

/** @param {Pen} pen @param {import("../picture.js").CallShape} call @param {number} top */
function drawCall(pen, [begin, end, site, depth, kind], top) {
  const [left, length] = across(begin, end);
  const inset = insetOf(depth, kind === POLLS);
  const [x, y, height] = [Math.round(left), top + inset, anatomy().body - inset];
  // A hairline parts it from the next call.
  const width = Math.round(left + length) - x - (length > 6 ? 1 : 0);
  pen.fillStyle = palette().bySite[site];
  pen.fillRect(x, y, width, height);
  if (kind === POLLS || kind === UNFINISHED) {
    pen.fillStyle = hatching(pen, `${theme().paper}60`);
    pen.fillRect(x, y, width, height);
  }
  if (kind === UNFINISHED && !state.trace.is_live) {
    pen.strokeStyle = theme().alarm;
    pen.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
  }
  if (depth > 0) {
    pen.fillStyle = theme().paper;
    pen.fillRect(x, y, width, 1);
  }
}

/**
 * As much as fits of the function, the place and the duration.
 * @param {Pen} pen
 * @param {Picture} picture
 * @param {import("../picture.js").CallShape} call
 * @param {import("../picture.js").CallShape | undefined} next
 * @param {number} top
 */
function drawCaption(pen, { trace }, [begin, end, site, depth, kind, count], next, top) {
  const [left, right] = [Math.max(xOf(begin), 0) + 5, Math.min(xOf(end), state.width) - 3];
  const floor = next && next[3] > depth ? insetOf(depth + 1, kind === POLLS) : anatomy().body;
  const inset = insetOf(depth, kind === POLLS);
  const [room, height] = [right - left, floor - inset];
  if (room < 22 || height < 10) return;
  const title = titleOf(calleeOf(trace, site));
  const name = title + (kind === POLLS ? ` ×${brief(count)}` : kind === UNFINISHED ? ", not returned" : "");
  const [place, time] = [trace.sites[site][1] ?? "", duration(end - begin)];
  /** @param {string[]} texts */
  const fitting = (...texts) => texts.find((text) => pen.measureText(text).width <= room);
  const names = [name, title, title.replace(/^MPI_/, "")];
  const hasTwoLines = height >= 30;
  const first = hasTwoLines ? fitting(...names) : fitting(`${name}  ${place}  ${time}`, `${name}  ${time}`, ...names);
  const second = hasTwoLines && first && fitting(`${place}  ${time}`.trim(), time);
  const middle = top + inset + height / 2 + 0.5;
  pen.fillStyle = inkOn(palette().bySite[site]);
  if (first) pen.fillText(first, left, second ? middle - 7 : middle);
  pen.globalAlpha = 0.72;
  if (second) pen.fillText(second, left, middle + 7);
  pen.globalAlpha = 1;
}

/**
 * A line along the top of whichever row it is on.
 * @param {Pen} pen
 * @param {Picture} picture
 */
export function drawPath(pen, picture) {
  const { gap, isDetailed } = anatomy();
  const thickness = Math.min(4, Math.max(2, gap - 2));
  /** @param {number} row */
  const levelOf = (row) => (isDetailed ? topOf(row) - thickness - (gap > 3 ? 1 : 0) : yOf(row));
  const images = sheets();
  pen.fillStyle = theme().path;
  const steps = picture.bands.flatMap(({ first }, row) => {
    const y = levelOf(first);
    if (images) stamp(pen, picture, images.path, { row, y, height: thickness }, xOf);
    return picture.rows[row].path.map(([begin, end, next]) => ({
      begin,
      end,
      y,
      nextY: levelOf(rowFinder()(next) ?? first),
    }));
  });
  steps.sort((a, b) => a.begin - b.begin);
  steps.forEach(({ begin, end, y, nextY }, index) => {
    const [x, width] = across(begin, end);
    // Steps that are too short to see lie between this one and the next.
    const later = steps[index + 1] && xOf(steps[index + 1].begin) - xOf(end) < 4 ? steps[index + 1].y : nextY;
    pen.fillRect(x, y, width, thickness);
    pen.fillRect(x + width - 1, Math.min(y, later), 1.5, Math.abs(later - y) + thickness);
  });
}
