// The ruler. Far into a run, its ticks count on from a time that is written once.

import { theme } from "../colours.js";
import { derived, state } from "../state.js";
import { exactDuration, moment } from "../words.js";
import { timeInAPixel, view, xOf } from "../zoom.js";
import { across, badge, begin } from "./canvas.js";

const HEIGHT = 26;
const LEAST_SPACING = 90;

export const ticks = derived(
  () => [view(), state.width],
  () => {
    const [from, to] = view();
    const least = Math.max(1, LEAST_SPACING * timeInAPixel());
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const round = 1000 ** Math.ceil(Math.log10(to - from) / 3);
    const base = to / step > 1000 ? Math.floor(from / round) * round : 0;
    const first = Math.ceil(from / step);
    const times = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
    return { times, base, baseText: base ? `${moment(base, round)} +` : "" };
  },
);

/** @param {HTMLCanvasElement} canvas */
export function drawRuler(canvas) {
  const pen = begin(canvas, state.width, HEIGHT);
  const { times, base } = ticks();
  pen.fillStyle = theme().line;
  pen.fillRect(0, 0, state.width, 1);
  pen.fillRect(0, HEIGHT - 1, state.width, 1);
  for (const time of times) {
    const x = Math.round(xOf(time));
    pen.fillStyle = theme().faded;
    pen.fillRect(x, 6, 1, HEIGHT);
    pen.fillStyle = theme().quiet;
    const text = exactDuration(time - base, view()[1] - base);
    if (x + 5 + pen.measureText(text).width < state.width) pen.fillText(text, x + 5, HEIGHT / 2 + 1);
  }
  for (const [index, time] of state.pins.entries()) {
    if (time >= view()[0] && time <= view()[1]) badge(pen, String(index + 1), xOf(time), HEIGHT / 2, theme().accent);
  }
  if (state.measured && state.measured[0] < view()[1] && state.measured[1] > view()[0]) {
    const [x, width] = across(...state.measured);
    pen.fillStyle = `${theme().accent}40`;
    pen.fillRect(x, 0, width, HEIGHT);
    badge(pen, exactDuration(state.measured[1] - state.measured[0]), x + width / 2, HEIGHT / 2, theme().accent);
  }
}
