// The selected call: its times, arguments, messages and waits, and its source.

import { WAIT_COLOURS, colourOf, theme, titleOf } from "../colours.js";
import { heading, line, link, make, pane, quiet, swatch } from "../dom.js";
import { goTo } from "../selection.js";
import { state, update } from "../state.js";
import { WAIT_KINDS, calleeOf, codeName, laneName, siteName } from "../trace.js";
import { counted, duration, exactDuration, moment, size } from "../words.js";
import { frame, view, zoomTo } from "../zoom.js";
import { sourcePane } from "./source.js";

/** @typedef {import("../selection.js").Inspection} Inspection */

/** @param {number} time */
function timeLink(time) {
  return link(moment(time), () => zoomTo(time - (view()[1] - view()[0]) / 2, time + (view()[1] - view()[0]) / 2));
}

/** @param {Inspection} inspected */
function overview({ trace, lane, kind, site, after, begin, end, busy, count }) {
  const name = calleeOf(trace, site);
  const [colour, title] = kind === "computing" ? [theme().faded, "Computing"] : [colourOf(name), titleOf(name)];
  const remarks = {
    call: "",
    polls: `${counted(count, "call")} in a run of failed polls, with ${duration(busy)} in them.`,
    unfinished: "It had not returned when the trace ended.",
    computing: `After ${siteName(trace, after ?? 0)}, and before ${siteName(trace, site)}.`,
  };
  return [
    make("h2", {}, swatch(colour), `${title} `, quiet(`${exactDuration(end - begin)} on ${laneName(trace, lane)}`)),
    line(
      timeLink(begin),
      " to ",
      timeLink(end),
      quiet(" · "),
      link("Zoom to it", () => frame(begin, end)),
    ),
    make("p", { className: kind === "unfinished" ? "alarm" : "" }, remarks[kind]),
  ];
}

/** @param {Inspection} inspected */
function waiting({ trace, waits }) {
  return waits.flatMap(({ kind, lost, end, awaited, culprit, code }) => [
    line(
      swatch(WAIT_COLOURS[kind]),
      make("b", {}, duration(lost)),
      " for ",
      link(laneName(trace, awaited), () => goTo(awaited, end)),
      quiet(` (${WAIT_KINDS[kind]})`),
    ),
    line(`Mostly caused by rank ${culprit}: ${codeName(trace, code)}`),
  ]);
}

/** @param {Inspection} inspected */
function operations({ trace, lane, operations }) {
  return operations.map(({ text, scope, started }) =>
    line(
      text && `${text[0].toUpperCase()}${text.slice(1)} `,
      scope !== null && quiet(`on ${trace.scopes[scope]} `),
      started !== null && quiet("· "),
      started !== null && link("Go to its start", () => goTo(lane, started)),
    ),
  );
}

/** @param {Inspection} inspected */
function messages({ trace, lane, end, messages }) {
  return messages.map(([to, { from, sent, received, tag, bytes }]) => {
    const isIncoming = to === lane && received === end;
    const delay = `${duration(Math.abs(received - sent))} ${received < sent ? "before" : "after"}`;
    const [other, time] = isIncoming ? [from, sent] : [to, received];
    return line(
      `${bytes === null ? "A message" : size(bytes)} ${isIncoming ? "from" : "to"} `,
      link(laneName(trace, other), () => goTo(other, time)),
      quiet(`, tag ${tag}, received ${delay} its send began`),
    );
  });
}

function welcome() {
  const { trace } = state;
  const [cause] = trace.causes;
  return pane(
    line("Click a call to see its arguments, its messages, whom it waited for, and its source."),
    line(quiet("The wheel zooms, a drag pans, and Shift+drag measures. Press ? for the keys.")),
    cause && heading("The largest cause of waiting"),
    cause &&
      line(
        `Ranks lost ${duration(cause.lost)} in all to ${codeName(trace, cause.code)}. `,
        link("Show the causes", () => update({ tab: "Causes of waiting" })),
      ),
  );
}

/** @type {import("./tabs.js").Panel} */
export const selectionPanel = {
  inputs: () => [state.inspected ?? state.trace, state.colours, state.names],
  async panes() {
    const { inspected } = state;
    if (!inspected) return [welcome()];
    const sections = Object.entries({ Waited: waiting, Arguments: operations, Messages: messages }).flatMap(
      ([title, describe]) => {
        const lines = describe(inspected);
        return lines.length ? [heading(title), ...lines] : [];
      },
    );
    return [pane(...overview(inspected), ...sections), await sourcePane(inspected.path)];
  },
};
