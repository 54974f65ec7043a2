// A performance variable that `--pvar` has sampled, as a line across each rank's row.

import { theme } from "./colours.js";
import { fill, find, make } from "./dom.js";
import { anatomy, topOf } from "./draw/calls.js";
import { across } from "./draw/canvas.js";
import { bands } from "./rows.js";
import { ask, pause } from "./server.js";
import { derived, state, update, watch } from "./state.js";
import { view } from "./zoom.js";

/** @typedef {{name: string, byRank: Map<number, [time: number, value: number][]>}} Samples */

const NONE = "(none)";
const REST_MS = 40;

function chosen() {
  const { variables } = state.trace;
  return state.variable === NONE ? undefined : (variables.find((name) => name === state.variable) ?? variables[0]);
}

/**
 * Of a row that shows only one.
 * @param {import("./rows.js").Band} band
 */
function rankOf({ lanes }) {
  const ranks = new Set(lanes.map((lane) => state.trace.lanes[lane]?.[0]));
  return ranks.size === 1 ? [...ranks][0] : undefined;
}

const ranks = derived(
  () => [bands(), anatomy().isDetailed],
  () => (anatomy().isDetailed ? [...new Set(bands().flatMap((band) => rankOf(band) ?? []))] : []),
);

/** @param {import("./rows.js").Band} band */
const courseOf = (band) => state.samples?.byRank.get(rankOf(band) ?? -1) ?? [];

/** @param {number} value */
const spelled = (value) => value.toLocaleString("en", { maximumSignificantDigits: 15 });

/**
 * Such as "posted_recvq_length = 3".
 * @param {import("./rows.js").Band} band
 * @param {number} time
 */
export function sampleAt(band, time) {
  const sample = courseOf(band).findLast(([since]) => since <= time);
  return sample && `${state.samples?.name} = ${spelled(sample[1])}`;
}

/** All rows have one scale, from zero to what is greatest in view. */
const scale = derived(
  () => [state.samples],
  () => {
    const values = [...(state.samples?.byRank.values() ?? [])].flat().map(([, value]) => value);
    return [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
  },
);

/** @param {import("./draw/canvas.js").Pen} pen */
export function drawSamples(pen) {
  const [[least, most], path] = [scale(), new Path2D()];
  for (const band of anatomy().isDetailed ? bands() : []) {
    const [course, height] = [courseOf(band), anatomy().body - 4];
    const end = state.trace.lanes[state.trace.lanesOf[rankOf(band) ?? -1]?.[0]]?.[3];
    course.forEach(([time, value], index) => {
      const [left, width] = across(time, course[index + 1]?.[0] ?? Math.max(time, end));
      const y = topOf(band.first) + 2 + height * (1 - (value - least) / (most - least || 1));
      if (index === 0) path.moveTo(left, y);
      path.lineTo(left, y);
      path.lineTo(left + width, y);
    });
  }
  pen.save();
  Object.assign(pen, { strokeStyle: theme().paper, lineWidth: 3.5, lineJoin: "round" });
  pen.stroke(path);
  Object.assign(pen, { strokeStyle: theme().ink, lineWidth: 1.5 });
  pen.stroke(path);
  pen.restore();
}

/** @param {AbortSignal} signal */
async function refresh(signal) {
  const [variable, shown, [from, to]] = [chosen(), ranks(), view()];
  if (!variable) return state.samples && update({ samples: null });
  await pause(REST_MS, signal);
  const question = { variable, ranks: shown, from, to, width: Math.round(state.width) };
  const courses = await ask("samples", state.trace.edition, question, signal);
  update({ samples: { name: variable, byRank: new Map(shown.map((rank, index) => [rank, courses[index]])) } });
}

export function keepSamples() {
  const menu = find("variable", HTMLSelectElement);
  menu.oninput = () => {
    update({ variable: menu.value });
    menu.blur();
  };
  watch(
    () => [state.trace.variables.join(), chosen()],
    () => {
      find("variables", HTMLElement).hidden = !state.trace.variables.length;
      fill(menu, ...[...state.trace.variables, NONE].map((name) => make("option", { value: name }, name)));
      menu.value = chosen() ?? NONE;
    },
  );
  watch(
    () => [state.samples],
    () => fill(find("variable-range", HTMLElement), state.samples && scale().map(spelled).join(" to ")),
  );
  watch(() => [state.trace, chosen(), ranks(), view(), state.width], refresh);
}
