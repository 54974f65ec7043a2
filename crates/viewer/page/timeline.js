// Lays out the timeline, and draws its layers in order.

import { palette, theme } from "./colours.js";
import { find, make } from "./dom.js";
import { drawMessages } from "./draw/arrows.js";
import { anatomy, drawCalls, drawPath } from "./draw/calls.js";
import { begin, redraw } from "./draw/canvas.js";
import { drawMarks } from "./draw/marks.js";
import { drawRuler, ticks } from "./draw/ruler.js";
import { rowHeight, rows, scrolled } from "./rows.js";
import { drawSamples } from "./samples.js";
import { state, update, watch } from "./state.js";
import { view, xOf } from "./zoom.js";

const canvas = find("rows", HTMLCanvasElement);
const ruler = find("ruler", HTMLCanvasElement);

function draw() {
  const pen = begin(canvas, state.width, state.height);
  const { picture } = state;
  pen.fillStyle = `${theme().line}90`;
  ticks().times.forEach((time) => pen.fillRect(Math.round(xOf(time)), 0, 1, state.height));
  if (!picture) return;
  drawCalls(pen, picture);
  drawSamples(pen);
  if (state.arrows) drawMessages(pen, picture);
  if (state.path) drawPath(pen, picture);
  drawMarks(pen);
  canvas.ariaBusy = String(!state.isSettled);
}

export function savePicture() {
  const whole = make("canvas", { width: canvas.width, height: ruler.height + canvas.height });
  whole.getContext("2d")?.drawImage(ruler, 0, 0);
  whole.getContext("2d")?.drawImage(canvas, 0, ruler.height);
  make("a", { href: whole.toDataURL(), download: `${state.trace.program}.png` }).click();
}

export function showTimeline() {
  const [timeline, scroller, extent, stage] = ["timeline", "scroller", "extent", "stage"].map((id) =>
    find(id, HTMLElement),
  );
  const resize = new ResizeObserver(() => {
    stage.style.height = `${scroller.clientHeight}px`;
    timeline.style.setProperty("--rows-width", `${canvas.clientWidth}px`);
    update({ width: Math.max(1, canvas.clientWidth), height: Math.max(1, scroller.clientHeight) });
  });
  resize.observe(scroller);
  resize.observe(find("corner", HTMLElement));
  const isOutOfStep = () => Math.abs(scroller.scrollTop - scrolled() * rowHeight()) > 1;
  scroller.onscroll = () => isOutOfStep() && update({ scroll: scroller.scrollTop / rowHeight() });
  watch(
    () => [rows(), rowHeight(), scrolled()],
    () => {
      timeline.dataset.grouping = state.grouping;
      extent.style.height = `${Math.floor(rows().length * rowHeight())}px`;
      if (isOutOfStep()) scroller.scrollTop = scrolled() * rowHeight();
    },
  );
  const marks = () => [state.inspected, state.measured, state.pins, state.flags, state.names, state.isSettled];
  redraw(
    () => [state.picture, state.samples, view(), state.height, anatomy(), scrolled(), palette(), ...marks()],
    draw,
  );
  redraw(
    () => [view(), state.measured, state.pins],
    () => drawRuler(ruler),
  );
}
