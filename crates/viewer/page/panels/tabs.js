// The details below the timeline, a tab for each kind.

import { drag, fill, find, make } from "../dom.js";
import { state, update, watch } from "../state.js";
import { causesPanel } from "./causes.js";
import { findingsPanel } from "./findings.js";
import { matrixPanel } from "./matrix.js";
import { selectionPanel } from "./selection.js";
import { statisticsPanel } from "./statistics.js";

/**
 * @typedef {object} Panel
 * @property {() => unknown[]} inputs
 * @property {(signal: AbortSignal) => HTMLElement[] | Promise<HTMLElement[]>} panes
 */

/** @type {Map<string, Panel>} */
const PANELS = new Map([
  ["Selection", selectionPanel],
  ["Statistics", statisticsPanel],
  ["Messages", matrixPanel],
  ["Causes of waiting", causesPanel],
  ["Findings", findingsPanel],
]);

/** @param {string} name */
function tab(name) {
  const count = name === "Findings" ? state.trace.findings.length : 0;
  const properties = {
    name,
    role: "tab",
    ariaSelected: String(name === state.tab),
    onclick: () => update({ tab: name }),
  };
  return make("button", properties, name, count > 0 && make("b", { className: "alarm" }, ` ${count}`));
}

export function showTabs() {
  const [details, tabs, panel] = ["details", "tabs", "panel"].map((id) => find(id, HTMLElement));
  const current = () => PANELS.get(state.tab) ?? selectionPanel;
  watch(
    () => [state.tab, state.trace.findings.length],
    () => fill(tabs, ...[...PANELS.keys()].map(tab)),
  );
  watch(
    () => [state.tab, state.trace.edition > 0, ...current().inputs()],
    async (signal) => {
      const panes = state.trace.edition ? await current().panes(signal) : [];
      signal.throwIfAborted();
      const scrolls = panel.dataset.tab === state.tab ? [...panel.children].map((pane) => pane.scrollTop) : [];
      fill(panel, ...panes);
      panel.dataset.tab = state.tab;
      panes.forEach((pane, index) => pane.scrollTo(0, scrolls[index] ?? 0));
    },
  );
  find("splitter", HTMLElement).onpointerdown = (start) => {
    start.preventDefault();
    drag(start, (event) => details.style.setProperty("height", `${innerHeight - event.clientY}px`));
  };
}
