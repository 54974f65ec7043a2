// The strip above the ruler: MPI's share of all ranks' time over the whole run, and the part that is in view.

import { colourOf, theme } from "./colours.js";
import { drag, find } from "./dom.js";
import { begin, redraw } from "./draw/canvas.js";
import { sheetOf, stamp } from "./draw/columns.js";
import { derived, state } from "./state.js";
import { view, zoomTo } from "./zoom.js";

const HEIGHT = 38;
const MARGIN = 4;

/** @param {number} time */
const xOf = (time) => (time / state.trace.end) * state.width;

const sheet = derived(
  () => [state.overview, state.colours],
  () =>
    state.overview &&
    sheetOf("overview", state.overview, "calls", state.overview.trace.functions.map(colourOf), HEIGHT - 2 * MARGIN),
);

/** @param {HTMLCanvasElement} canvas */
function draw(canvas) {
  const pen = begin(canvas, state.width, HEIGHT);
  const [image, place] = [sheet(), { row: 0, y: MARGIN, height: HEIGHT - 2 * MARGIN }];
  pen.fillStyle = theme().track;
  pen.fillRect(0, place.y, state.width, place.height);
  if (state.overview && image) stamp(pen, state.overview, image, place, xOf);
  if (!state.zoom) return;
  const [left, right] = view().map(xOf);
  pen.fillStyle = `${theme().paper}90`;
  pen.fillRect(0, 0, left, HEIGHT);
  pen.fillRect(right, 0, state.width - right, HEIGHT);
  Object.assign(pen, { strokeStyle: theme().accent, lineWidth: 2 });
  pen.strokeRect(left, 2, Math.max(right - left, 1), HEIGHT - 4);
}

/**
 * A drag moves the view's frame, or draws a new one; a click centres it.
 * @param {PointerEvent} start
 */
function steer(start) {
  /** @param {PointerEvent} event */
  const timeOf = (event) => ((start.offsetX + event.clientX - start.clientX) / state.width) * state.trace.end;
  const [[from, to], grabbed] = [view(), timeOf(start)];
  const isOnFrame = state.zoom && start.offsetX >= xOf(from) - MARGIN && start.offsetX <= xOf(to) + MARGIN;
  /** @param {PointerEvent} event */
  const move = (event) => {
    const time = timeOf(event);
    if (isOnFrame) zoomTo(from + time - grabbed, to + time - grabbed, true);
    else zoomTo(Math.max(0, Math.min(grabbed, time)), Math.min(state.trace.end, Math.max(grabbed, time)), true);
  };
  drag(start, move, (hasMoved) => hasMoved || zoomTo(grabbed - (to - from) / 2, grabbed + (to - from) / 2));
}

export function showOverview() {
  const canvas = find("overview", HTMLCanvasElement);
  canvas.onpointerdown = steer;
  redraw(
    () => [sheet(), view()],
    () => draw(canvas),
  );
}
