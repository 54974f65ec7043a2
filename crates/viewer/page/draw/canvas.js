// What all canvases share.

import { theme } from "../colours.js";
import { clamp, state, watch } from "../state.js";
import { xOf } from "../zoom.js";

/** @typedef {CanvasRenderingContext2D} Pen */

/**
 * Clears a canvas, and gives it a pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function begin(canvas, width, height) {
  const [across, down] = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = /** @type {Pen} */ (canvas.getContext("2d", { alpha: false }));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(pen, { fillStyle: theme().paper, font: theme().font, textBaseline: "middle", textAlign: "left" });
  Object.assign(pen, { imageSmoothingEnabled: false, lineWidth: 1 });
  pen.fillRect(0, 0, width + 1, height + 1);
  return pen;
}

/**
 * Draws at the next frame whenever an input has been replaced.
 * @param {() => unknown[]} inputs
 * @param {() => void} draw
 */
export function redraw(inputs, draw) {
  let frame = 0;
  watch(
    () => [theme(), state.width, ...inputs()],
    () => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(draw);
    },
  );
}

/**
 * The left edge and the width of a stretch of time, cut to just beyond the canvas: its numbers are only floats.
 * @param {number} from
 * @param {number} to
 */
export function across(from, to) {
  const [left, right] = [from, to].map((time) => clamp(xOf(time), -8, state.width + 8));
  return [left, right - left];
}

/** @type {Map<string, CanvasPattern | null>} */
const hatchings = new Map();

/** @param {Pen} pen @param {string} colour */
export function hatching(pen, colour) {
  if (!hatchings.has(colour)) {
    const tile = new OffscreenCanvas(7, 7);
    const tilePen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
    Object.assign(tilePen, { strokeStyle: colour, lineWidth: 1.5 });
    tilePen.stroke(new Path2D("M-1 8L8-1M-1 1L1-1M6 8L8 6"));
    hatchings.set(colour, pen.createPattern(tile, "repeat"));
  }
  return hatchings.get(colour) ?? colour;
}

/**
 * Text on a small plate, centred on x but kept on the canvas.
 * @param {Pen} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {string} colour
 */
export function badge(pen, text, x, y, colour) {
  const width = pen.measureText(text).width + 12;
  const left = clamp(x - width / 2, 0, state.width - width);
  pen.fillStyle = colour;
  pen.beginPath();
  pen.roundRect(left, y - 8, width, 16, 4);
  pen.fill();
  pen.fillStyle = theme().paper;
  pen.fillText(text, left + 6, y + 0.5);
}
