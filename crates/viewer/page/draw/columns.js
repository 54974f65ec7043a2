// Turns a picture's columns of shares into an image, once, so that a moving view only has to stretch it.

import { channels } from "../colours.js";
import { clamp } from "../state.js";

/** @typedef {import("../picture.js").Picture} Picture */
/** @typedef {{canvas: OffscreenCanvas, height: number}} Sheet an image with `height` lines for each row */

/** By share. Even the least can be seen, and small ones can be told apart. */
const OPACITIES = Uint8Array.from({ length: 256 }, (_, share) => 20 + 235 * (share / 255) ** 0.75);

/**
 * The most recent for each purpose: making them anew for every picture keeps the garbage collector busy.
 * @type {Map<string, {canvas: OffscreenCanvas, image: ImageData}>}
 */
const blanks = new Map();

/** @param {string} purpose @param {number} width @param {number} height */
function blank(purpose, width, height) {
  let found = blanks.get(purpose);
  if (!found || found.image.width < width || found.image.width > 2 * width || found.image.height !== height) {
    // The count of columns varies by one or two as the view moves.
    found = { canvas: new OffscreenCanvas(width + 4, height), image: new ImageData(width + 4, height) };
    blanks.set(purpose, found);
  }
  found.image.data.fill(0);
  return found;
}

/**
 * In a sheet of one line a row, shares are blended. In a higher one they are stacked from the bottom.
 * @param {string} purpose the sheet replaces the last one for this purpose
 * @param {Picture} picture
 * @param {import("../picture.js").Layer} layer
 * @param {string[]} colours by kind
 * @param {number} height
 * @param {boolean} [isLargestOnly] in a blend, the largest share stands for all
 * @returns {Sheet}
 */
export function sheetOf(purpose, { cells, starts, columns }, layer, colours, height, isLargestOnly = false) {
  const { canvas, image } = blank(purpose, columns, Math.max(1, starts[layer].length * height));
  const { width } = image;
  const pixels = new Uint32Array(image.data.buffer);
  const packed = Uint32Array.from(colours.map(channels), ([red, green, blue]) => red | (green << 8) | (blue << 16));
  /** @param {number} share */
  const colourAt = (share) => packed[cells[share] | (cells[share + 1] << 8)];

  /** @param {number} first @param {number} end */
  const blend = (first, end) => {
    let red = 0,
      green = 0,
      blue = 0,
      total = 0;
    for (let at = first; at < end; at += 3) {
      const colour = colourAt(isLargestOnly ? first : at);
      const share = cells[at + 2];
      red += (colour & 255) * share;
      green += ((colour >> 8) & 255) * share;
      blue += (colour >> 16) * share;
      total += share;
    }
    return (red / total) | ((green / total) << 8) | ((blue / total) << 16) | (OPACITIES[total] << 24);
  };

  /** @param {number} first @param {number} end @param {number} bottom a pixel */
  const stack = (first, end, bottom) => {
    let total = 0,
      filled = 0;
    // By kind rather than by size, so that neighbouring columns form stripes.
    for (let last = -1, left = end - first; left > 0; left -= 3) {
      let next = first,
        nextKind = 1 << 16;
      for (let at = first; at < end; at += 3) {
        const kind = cells[at] | (cells[at + 1] << 8);
        if (kind <= last || kind >= nextKind) continue;
        next = at;
        nextKind = kind;
      }
      last = nextKind;
      total += cells[next + 2];
      const top = Math.max(Math.round((total * height) / 255), left === 3 ? 2 : 0);
      for (const colour = colourAt(next) | 0xff000000; filled < top; filled++) pixels[bottom - filled * width] = colour;
    }
  };

  starts[layer].forEach((start, row) => {
    for (let column = 0, at = start; column < columns; column++) {
      const first = at + 1;
      at = first + 3 * cells[at];
      if (at === first) continue;
      const bottom = ((row + 1) * height - 1) * width + column;
      if (height > 1) stack(first, at, bottom);
      else pixels[bottom] = blend(first, at);
    }
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return { canvas, height };
}

/**
 * Draws some rows of a sheet.
 * @param {import("./canvas.js").Pen} pen
 * @param {Picture} picture
 * @param {Sheet} sheet
 * @param {{row: number, rows?: number, y: number, height: number}} place
 * @param {(time: number) => number} xOf
 */
export function stamp(pen, { origin, step, columns }, sheet, { row, rows = 1, y, height }, xOf) {
  const [left, columnWidth] = [xOf(origin), xOf(origin + step) - xOf(origin)];
  const first = clamp(Math.floor(-left / columnWidth), 0, columns);
  const count = clamp(Math.ceil((pen.canvas.width / devicePixelRatio - left) / columnWidth), 0, columns) - first;
  const x = xOf(origin + first * step);
  if (count <= 0 || (row + rows) * sheet.height > sheet.canvas.height) return;
  pen.drawImage(sheet.canvas, first, row * sheet.height, count, rows * sheet.height, x, y, count * columnWidth, height);
}
