// What lies under the pointer, and the tooltip that says so.

import { WAIT_COLOURS, colourOf, titleOf } from "./colours.js";
import { fill, find, line, make, quiet, swatch } from "./dom.js";
import { arrowAt, bundleAt } from "./draw/arrows.js";
import { insetOf, topOf } from "./draw/calls.js";
import { POLLS, UNFINISHED, sharesAt } from "./picture.js";
import { rowAt, rows } from "./rows.js";
import { sampleAt } from "./samples.js";
import { state } from "./state.js";
import { WAIT_KINDS, calleeOf, laneName } from "./trace.js";
import { counted, duration, moment, percent, size } from "./words.js";
import { timeAt, timeInAPixel } from "./zoom.js";

/** @typedef {import("./picture.js").Picture} Picture */

const tooltip = find("tooltip", HTMLElement);

/** @param {MouseEvent} event @param {import("./dom.js").Child[] | null} lines */
export function showTip({ clientX, clientY }, lines) {
  tooltip.hidden = !lines;
  if (!lines) return;
  fill(tooltip, ...lines);
  const { width, height } = tooltip.getBoundingClientRect();
  tooltip.style.left = `${clientX + width + 20 < innerWidth ? clientX + 14 : Math.max(0, clientX - width - 14)}px`;
  tooltip.style.top = `${clientY + height + 24 < innerHeight ? clientY + 18 : clientY - height - 10}px`;
}

export function hideTip() {
  tooltip.hidden = true;
}

/**
 * The picture's row, and the call there if it is drawn as itself.
 * @param {Picture} picture
 * @param {number} x
 * @param {number} y
 */
export function hit(picture, x, y) {
  const [place, time] = [rowAt(y), timeAt(x)];
  const index = picture.bands.findIndex(({ first, count }) => place >= first && place < first + count);
  if (index < 0) return null;
  const band = picture.bands[index];
  const below = Math.max(0, y - topOf(band.first));
  const call = picture.rows[index].calls.findLast(
    ([begin, end, , depth, kind]) => begin <= time && time <= end && below >= insetOf(depth, kind === POLLS),
  );
  const lane = band.lanes[Math.floor(((place - band.first) / band.count) * band.lanes.length)];
  return { index, band, call, lane, time };
}

/** @param {import("./rows.js").Band} band */
function bandName({ first, count }) {
  return [...new Set([first, first + count - 1])].map((index) => rows()[index]?.label).join(" to ");
}

/** @param {string} colour @param {string} name @param {string} amount */
const entry = (colour, name, amount) => line(swatch(colour), make("b", {}, name), ` ${amount}`);

/** @param {Picture} picture @param {number} x @param {number} y */
function describeMessages(picture, x, y) {
  const { trace, bands } = picture;
  const [arrow, bundle] = [arrowAt(picture, x, y), bundleAt(picture, x, y)];
  if (arrow) {
    const [from, sent, to, received, scope, tag, bytes] = arrow;
    const facts = `${bytes === null ? "" : `${size(bytes)}, `}tag ${tag}, ${duration(Math.abs(received - sent))}`;
    return [
      line(make("b", {}, `${laneName(trace, from)} → ${laneName(trace, to)}`)),
      line(facts),
      line(quiet(trace.scopes[scope])),
    ];
  }
  if (!bundle) return null;
  const [from, to, begin, end, count, bytes] = bundle;
  const ends = [from, to].map((index) => bandName(bands[index])).join(" → ");
  const title = bands.length > 16 ? `the rows around ${ends}` : ends;
  return [
    line(make("b", {}, title)),
    line(`about ${counted(count, "message")}, ${size(bytes)}, in ${duration(end - begin)}`),
  ];
}

/** @param {Picture} picture @param {number} x @param {number} y */
export function describe(picture, x, y) {
  const [messages, found] = [state.arrows && describeMessages(picture, x, y), hit(picture, x, y)];
  if (messages || !found) return messages || null;
  const [{ trace }, { index, band, call, time }] = [picture, found];
  const wait = picture.rows[index].waits.find(([begin, end]) => begin <= time && time <= end);
  const waiting = wait
    ? [entry(WAIT_COLOURS[wait[2]], WAIT_KINDS[wait[2]], `${duration(wait[1] - wait[0])}, ${laneName(trace, wait[3])}`)]
    : sharesAt(picture, "waits", index, time).map(({ kind, share }) =>
        entry(WAIT_COLOURS[kind], WAIT_KINDS[kind], percent(share)),
      );
  const sample = sampleAt(band, time);
  if (sample) waiting.push(line(sample));
  const where = line(quiet(`${bandName(band)} at ${moment(time, timeInAPixel())}`));
  if (call) {
    const [begin, end, site, , kind, count] = call;
    const [name, [, place, within]] = [calleeOf(trace, site), trace.sites[site]];
    const remark = kind === POLLS ? `, ${counted(count, "call")}` : kind === UNFINISHED ? ", and has not returned" : "";
    const origin = line(place, within && within !== place && quiet(` in ${within}`));
    return [entry(colourOf(name), titleOf(name), duration(end - begin) + remark), origin, ...waiting, where];
  }
  const shares = sharesAt(picture, "calls", index, time).map(({ kind, share }) =>
    entry(colourOf(trace.functions[kind]), titleOf(trace.functions[kind]), percent(share)),
  );
  return [...(shares.length ? shares : [line("No call")]), ...waiting, where];
}
