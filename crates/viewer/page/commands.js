// What buttons and keys do, and the manual that lists them.

import { fill, find, make } from "./dom.js";
import { hideTip } from "./hover.js";
import { currentLink } from "./link.js";
import { focusTime } from "./pointer.js";
import { scaleRows } from "./rows.js";
import { search, stepInLane } from "./search.js";
import { goToPartner, selectInRow } from "./selection.js";
import { state, update } from "./state.js";
import { savePicture } from "./timeline.js";
import { frame, measure, panBy, retrace, timeInAPixel, view, zoomBy, zoomHome, zoomTo } from "./zoom.js";

const query = find("query", HTMLInputElement);
const manual = find("manual", HTMLDialogElement);

/** @param {Parameters<typeof search>[0]} which */
async function searchAndTell(which) {
  const matches = find("matches", HTMLElement);
  fill(matches, "searching…");
  fill(matches, (await search(which)) ? "" : which === "longest" ? "no such call in this range" : "no such call");
}

function frameSelection() {
  if (state.measured) zoomTo(...state.measured);
  else if (state.inspected) frame(state.inspected.begin, state.inspected.end);
}

function togglePin() {
  const time = focusTime();
  const others = state.pins.filter((pin) => Math.abs(pin - time) > 5 * timeInAPixel());
  update({ pins: others.length < state.pins.length ? others : [...others, Math.round(time)] });
}

function toggleFollowing() {
  if (state.isFollowing) return update({ zoom: view(), isFollowing: false });
  zoomTo(state.trace.end - (view()[1] - view()[0]), state.trace.end);
  update({ isFollowing: true });
}

function toggleTheme() {
  update({ isDark: !state.isDark });
  localStorage.setItem("theme", state.isDark ? "dark" : "light");
}

async function copyLink() {
  const button = find("copy", HTMLElement);
  await navigator.clipboard.writeText(currentLink());
  fill(button, "Copied");
  setTimeout(() => fill(button, "Copy link"), 1200);
}

function clear() {
  if (state.measured) update({ measured: null });
  else if (state.query) update({ query: "" });
  else update({ selection: null, marked: state.selection ? state.marked : [] });
}

/**
 * Each with its keys, its button, and its line in the manual.
 * @type {[string[], string, string, () => unknown][]}
 */
const COMMANDS = [
  [["w", "+", "="], "in", "Zoom in", () => zoomBy(1.5, focusTime())],
  [["s", "-"], "out", "Zoom out", () => zoomBy(1 / 1.5, focusTime())],
  [["a"], "", "Pan left", () => panBy(-0.15)],
  [["d"], "", "Pan right", () => panBy(0.15)],
  [["0", "Home"], "home", "Show the whole run", zoomHome],
  [["f"], "", "Zoom to the measured range or the selection", frameSelection],
  [["u"], "undo", "Previous zoom", () => retrace("earlier")],
  [["U"], "redo", "Next zoom", () => retrace("later")],
  [["ArrowLeft"], "", "Select the thread's previous call", () => stepInLane(false)],
  [["ArrowRight"], "", "Select the thread's next call", () => stepInLane(true)],
  [["ArrowUp"], "", "Select in the row above", () => selectInRow(-1)],
  [["ArrowDown"], "", "Select in the row below", () => selectInRow(1)],
  [["g"], "", "Go to the awaited call, or the message's other end", goToPartner],
  [["r"], "", "Measure the selection", () => state.inspected && measure(state.inspected.begin, state.inspected.end)],
  [["p"], "", "Set or remove a pin", togglePin],
  [["/"], "", "Search", () => query.select()],
  [["n"], "next", "Next match", () => searchAndTell("next")],
  [["N"], "previous", "Previous match", () => searchAndTell("previous")],
  [["]"], "taller", "Taller rows", () => scaleRows(1.5)],
  [["["], "shorter", "Lower rows", () => scaleRows(1 / 1.5)],
  [["\\"], "fit", "Fit all rows", () => update({ rowHeight: 0, scroll: 0 })],
  [["m"], "arrows", "Messages", () => update({ arrows: !state.arrows })],
  [["x"], "waits", "Waits", () => update({ waits: !state.waits })],
  [["c"], "path", "Critical path", () => update({ path: !state.path })],
  [["l"], "follow", "Follow a live job", toggleFollowing],
  [["t"], "theme", "Light or dark", toggleTheme],
  [["Escape"], "", "Clear the range, the search or the selection", clear],
  [["?"], "help", "This page", () => manual.showModal()],
  [[], "longest", "", () => searchAndTell("longest")],
  [[], "copy", "", copyLink],
  [[], "save", "", savePicture],
];

const GESTURES = [
  ["Wheel", "Zoom"],
  ["Drag", "Pan"],
  ["Click", "Select a call, a message, or the computing between calls"],
  ["Double click", "Zoom to a call; with Shift, zoom out"],
  ["Shift+drag", "Measure; so does a right drag, or a drag on the ruler"],
  ["Ctrl+drag", "Zoom to a range"],
  ["Shift+wheel", "Scroll the rows"],
  ["Alt+wheel", "Change the rows' height"],
  ["Click a label", "Mark the row: searches and statistics keep to marked rows"],
  ["Drag a label", "Move the row"],
  ["Alt+click a switch", "In the legend: only this function"],
];

/** @param {string} key */
function keyName(key) {
  const arrow = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" }[key];
  return arrow ?? (/^[A-Z]$/.test(key) ? `Shift+${key}` : key[0].toUpperCase() + key.slice(1));
}

function writeManual() {
  /** @param {string[][]} entries */
  const list = (entries) =>
    make(
      "table",
      {},
      ...entries.map(([how, what]) => make("tr", {}, make("td", {}, make("kbd", {}, how)), make("td", {}, what))),
    );
  const keys = COMMANDS.filter(([keys]) => keys.length).map(([[key], , what]) => [keyName(key), what]);
  const lists = [GESTURES, keys.slice(0, keys.length / 2), keys.slice(keys.length / 2)].map(list);
  fill(manual, make("h2", {}, "Mouse and keys"), make("div", {}, ...lists));
  manual.onclick = () => manual.close();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { target, key } = event;
  const isTyping =
    target instanceof HTMLSelectElement || (target instanceof HTMLInputElement && target.type !== "checkbox");
  if (target === query && key === "Enter") searchAndTell(event.shiftKey ? "previous" : "next");
  if (isTyping && key === "Escape") {
    // The search stays, for N to go on with.
    event.preventDefault();
    target.blur();
  }
  const hasShortcutKey = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  const command = COMMANDS.find(([keys]) => keys.includes(key));
  if (!command || isTyping || hasShortcutKey || manual.open) return;
  event.preventDefault();
  hideTip();
  command[3]();
}

export function obeyCommands() {
  for (const [, button, , run] of COMMANDS) if (button) find(button, HTMLElement).onclick = run;
  addEventListener("keydown", press);
  writeManual();
}
