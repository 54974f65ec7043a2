// Draws messages, and finds the one under the pointer.

import { theme } from "../colours.js";
import { rowFinder } from "../rows.js";
import { clamp, state } from "../state.js";
import { xOf } from "../zoom.js";
import { middleOf } from "./calls.js";

/** @typedef {import("./canvas.js").Pen} Pen */
/** @typedef {import("../picture.js").Picture} Picture */
/** @typedef {[x1: number, y1: number, x2: number, y2: number]} Line */

const MARGIN = 20;
const NEAR = 3;

/**
 * Cut to just beyond the canvas.
 * @param {number} from a row
 * @param {number} begin
 * @param {number} to
 * @param {number} end
 * @returns {Line}
 */
function lineBetween(from, begin, to, end) {
  const [x1, y1, x2, y2] = [xOf(begin), middleOf(from), xOf(end), middleOf(to)];
  const [left, right] = [x1, x2].map((x) => clamp(x, -MARGIN, state.width + MARGIN));
  /** @param {number} x */
  const yAt = (x) => y1 + ((y2 - y1) * (x - x1)) / (x2 - x1);
  return x1 === x2 ? [left, y1, right, y2] : [left, yAt(left), right, yAt(right)];
}

/**
 * @param {[from: number, begin: number, to: number, end: number, scope?: number, ...rest: unknown[]]} arrow between
 *   lanes
 */
export function lineOf([from, begin, to, end, scope]) {
  const [source, target] = [from, to].map((lane) => rowFinder()(lane, scope));
  return source === undefined || target === undefined ? null : lineBetween(source, begin, target, end);
}

/**
 * A bundle keeps to the middle of its time, and those that go up keep clear of those that go down.
 * @param {Picture} picture
 * @param {import("../picture.js").Bundle} bundle
 */
function lineOfBundle({ bands }, [from, to, begin, end]) {
  const start = begin + (end - begin) * (from < to ? 0.36 : 0.52);
  return lineBetween(bands[from].first, start, bands[to].first, start + (end - begin) * 0.12);
}

/** @param {Pen} pen @param {Line} line @param {number} head its length in pixels */
export function drawArrow(pen, [x1, y1, x2, y2], head) {
  const length = Math.hypot(x2 - x1, y2 - y1);
  const [alongX, alongY] = [x2 - x1, y2 - y1].map((distance) => (distance / length) * Math.min(head, length / 2));
  const [neckX, neckY] = [x2 - alongX, y2 - alongY];
  pen.beginPath();
  pen.moveTo(x1, y1);
  pen.lineTo(neckX, neckY);
  pen.stroke();
  pen.beginPath();
  pen.moveTo(x2, y2);
  pen.lineTo(neckX + alongY * 0.4, neckY - alongX * 0.4);
  pen.lineTo(neckX - alongY * 0.4, neckY + alongX * 0.4);
  pen.fill();
}

/**
 * The more there are, the fainter.
 * @param {Pen} pen
 * @param {Picture} picture
 */
export function drawMessages(pen, picture) {
  const { each, bundles } = picture.arrows;
  pen.strokeStyle = pen.fillStyle = theme().ink;
  pen.globalAlpha = clamp(6 / Math.sqrt(each.length), 0.16, 0.75);
  for (const line of each.map(lineOf)) if (line) drawArrow(pen, line, each.length > 300 ? 4 : 7);
  pen.globalAlpha = clamp(2 / Math.sqrt(bundles.length), 0.12, 0.4);
  for (const bundle of bundles) {
    pen.lineWidth = Math.min(3, 0.8 + 0.3 * Math.log10(bundle[4]));
    drawArrow(pen, lineOfBundle(picture, bundle), 5 + 1.5 * pen.lineWidth);
  }
  pen.globalAlpha = pen.lineWidth = 1;
}

/** @param {Line | null} line @param {number} x @param {number} y */
function isNear(line, x, y) {
  if (!line) return false;
  const [x1, y1, x2, y2] = line;
  const along = clamp(((x - x1) * (x2 - x1) + (y - y1) * (y2 - y1)) / ((x2 - x1) ** 2 + (y2 - y1) ** 2), 0, 1);
  return Math.hypot(x1 + along * (x2 - x1) - x, y1 + along * (y2 - y1) - y) <= NEAR;
}

/** @param {Picture} picture @param {number} x @param {number} y */
export const arrowAt = (picture, x, y) => picture.arrows.each.find((arrow) => isNear(lineOf(arrow), x, y));

/** @param {Picture} picture @param {number} x @param {number} y */
export const bundleAt = (picture, x, y) =>
  picture.arrows.bundles.find((bundle) => isNear(lineOfBundle(picture, bundle), x, y));
