// The job's report, and where its findings lie on the timeline.

import { heading, line, link, make, pane, quiet } from "../dom.js";
import { findCall, sitesWhere } from "../search.js";
import { goTo } from "../selection.js";
import { state, update, watch } from "../state.js";
import { placeName, rankList } from "../words.js";

/** @typedef {{lane: number, time: number, code: string, isError: boolean}} Flag */
/** @typedef {{ranks: number[], path: import("../trace.js").Location[], callee?: string}} Spot */

const MOST_FLAGS = 32;

/**
 * A report names lines and not times, so this is the last call that these ranks made there.
 * @param {Spot} spot
 * @param {AbortSignal} [signal]
 */
function lastCallAt({ ranks, path, callee }, signal) {
  const { lanesOf, end } = state.trace;
  const sites = sitesWhere(
    (name, place) => (!callee || name === callee) && (!path.length || place === placeName(path[0])),
  );
  return findCall(
    { previous: { time: end, lane: -1, depth: 0 } },
    { sites, lanes: ranks.flatMap((rank) => lanesOf[rank] ?? []) },
    signal,
  );
}

/** @param {Spot} spot */
function spotLink(spot) {
  const text = rankList(spot.ranks) + (spot.path.length ? ` at ${placeName(spot.path[0])}` : "");
  return link(text, async () => {
    const found = await lastCallAt(spot);
    if (!found) return update({ fault: "The trace holds no call there." });
    goTo(found.lane, found.time, { depth: found.depth });
    update({ tab: "Selection", fault: "" });
  });
}

/** @param {import("../trace.js").Finding} finding */
function article({ severity, code, message, places, notes }) {
  return make(
    "article",
    {},
    line(
      make("b", { className: severity === "error" ? "alarm" : "" }, `${severity}[${code}]: `),
      make("b", {}, message),
    ),
    ...places.map((place) => line(spotLink(place), `: ${place.label}`)),
    ...notes.map((note) => line(quiet(note))),
  );
}

/** @param {import("../trace.js").Activity} activity */
function doing(activity) {
  return line(
    spotLink(activity),
    `: ${activity.doing}`,
    activity.waits_for.length > 0 && `, waiting for ${rankList(activity.waits_for)}`,
  );
}

/** @type {import("./tabs.js").Panel} */
export const findingsPanel = {
  inputs: () => [state.trace],
  panes() {
    const { findings, activities, verdict, is_live } = state.trace;
    const next = verdict.next ? [heading("Next"), line(verdict.next)] : [];
    const ranks = activities.length
      ? [pane(heading(is_live ? "Now" : "At the end"), ...activities.map(doing), ...next)]
      : [];
    return [pane(...(findings.length ? findings.map(article) : [quiet("The run has no findings.")])), ...ranks];
  },
};

export function keepFlags() {
  watch(
    () => [state.trace],
    async (signal) => {
      const findings = state.trace.findings.filter(({ places }) => places.length).slice(0, MOST_FLAGS);
      const flags = findings.map(async ({ code, severity, places }) => {
        const found = await lastCallAt(places[0], signal);
        return found ? [{ lane: found.lane, time: found.time, code, isError: severity === "error" }] : [];
      });
      update({ flags: (await Promise.all(flags)).flat() });
    },
  );
}
