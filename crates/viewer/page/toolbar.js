// The header, the notices, and the controls that show a part of the state.

import { fill, find, line, link, make } from "./dom.js";
import { matchingSites, showLastCalls } from "./search.js";
import { state, update, watch } from "./state.js";
import { sum } from "./statistics.js";
import { counted, duration, moment, parseTime } from "./words.js";
import { timeInAPixel, view, zoomHome, zoomTo, zooms } from "./zoom.js";

function showJob() {
  const { program, command, library, ranks, counts, end, is_live, edition } = state.trace;
  if (!edition) return;
  const facts = [
    counted(ranks.length, "rank"),
    counted(sum(counts), "call"),
    duration(end),
    library,
    is_live && "running",
  ];
  document.title = `${program} · mpiscope`;
  Object.assign(find("program", HTMLElement), { textContent: program, title: command.join(" ") });
  fill(find("facts", HTMLElement), facts.filter(Boolean).join(" · "));
  find("follow", HTMLElement).hidden = !is_live;
}

function showNotices() {
  const { verdict, notices, only_sums_from } = state.trace;
  const showEnd = () => {
    update({ tab: "Findings" });
    zoomHome();
  };
  const thinned =
    only_sums_from !== null &&
    `from ${moment(only_sums_from, 1e6)} on, the cache had room only for sums of messages and waits`;
  fill(
    find("banner", HTMLElement),
    verdict.kind !== "none" &&
      make(
        "p",
        { className: "verdict" },
        make("b", {}, "Verdict: "),
        `${verdict.summary} `,
        link("Details", showEnd),
        " · ",
        link("Zoom to the last calls", showLastCalls),
      ),
    ...[...notices, thinned].map((notice) => notice && line(make("b", {}, "Note: "), notice)),
  );
}

function bindBounds() {
  const inputs = [find("from", HTMLInputElement), find("to", HTMLInputElement)];
  inputs.forEach((input, side) => {
    input.onchange = () => {
      const [time, [from, to]] = [parseTime(input.value), view()];
      input.ariaInvalid = String(time === null);
      if (time === null) return;
      if (side === 0) zoomTo(time, time < to ? to : time + to - from);
      else zoomTo(time > from ? from : Math.max(0, time - (to - from)), Math.min(time, state.trace.end));
    };
  });
  watch(
    () => [view(), state.width],
    () => {
      inputs.forEach((input, side) =>
        Object.assign(input, { value: moment(view()[side], timeInAPixel()), ariaInvalid: null }),
      );
      find("undo", HTMLButtonElement).disabled = !zooms.earlier.length;
      find("redo", HTMLButtonElement).disabled = !zooms.later.length;
    },
  );
}

/** @param {"grouping" | "shading" | "query"} key @param {HTMLInputElement | HTMLSelectElement} control */
function bind(key, control) {
  control.oninput = () => {
    update({ [key]: control.value });
    // Or it would take the keys that steer the timeline.
    if (control instanceof HTMLSelectElement) control.blur();
  };
  watch(
    () => [state[key]],
    () => control.value === state[key] || Object.assign(control, { value: state[key] }),
  );
}

export function showToolbar() {
  watch(() => [state.trace], showJob);
  watch(() => [state.trace], showNotices);
  watch(
    () => [state.status, state.fault],
    () =>
      fill(find("status", HTMLElement), state.fault ? make("span", { className: "alarm" }, state.fault) : state.status),
  );
  watch(
    () => [state.query, matchingSites()?.size],
    () => fill(find("matches", HTMLElement), matchingSites() && counted(matchingSites()?.size ?? 0, "call site")),
  );
  const switches = () => ({
    arrows: state.arrows,
    waits: state.waits,
    path: state.path,
    follow: state.isFollowing,
    fit: !state.rowHeight,
  });
  watch(
    () => Object.values(switches()),
    () =>
      Object.entries(switches()).forEach(([id, isOn]) =>
        find(id, HTMLElement).setAttribute("aria-pressed", String(isOn)),
      ),
  );
  bindBounds();
  bind("grouping", find("grouping", HTMLSelectElement));
  bind("shading", find("shading", HTMLSelectElement));
  bind("query", find("query", HTMLInputElement));
}
