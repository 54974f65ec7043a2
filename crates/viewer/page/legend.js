// The legend: each function's colour, name, switches and share of the time.

import { WAIT_COLOURS, colourOf, titleOf } from "./colours.js";
import { fill, find, heading, link, make, quiet, swatch } from "./dom.js";
import { state, toggled, update, watch } from "./state.js";
import { sum, totals } from "./statistics.js";
import { numbers, table } from "./table.js";
import { WAIT_KINDS } from "./trace.js";
import { brief, percent } from "./words.js";

/** @typedef {import("./statistics.js").FunctionSums} FunctionSums */

/**
 * @param {"hidden" | "unsearched"} key the functions that are switched off
 * @param {string} title
 * @param {string} hint
 * @returns {import("./table.js").Column<FunctionSums>}
 */
function switches(key, title, hint) {
  /** @param {FunctionSums} sums */
  const show = ({ name }) => {
    const others = (totals()?.functions ?? []).map((other) => other.name).filter((other) => other !== name);
    /** @param {MouseEvent} event */
    const onclick = (event) => update({ [key]: event.altKey ? others : toggled(state[key], name) });
    const checked = !state[key].includes(name);
    return make("input", {
      type: "checkbox",
      name: `${key} ${name}`,
      ariaLabel: `${hint} ${name}`,
      title: hint,
      checked,
      onclick,
    });
  };
  return { title, hint, show, kind: "switch", value: ({ name }) => Number(!state[key].includes(name)) };
}

/** @param {FunctionSums} sums */
function colourPicker({ name }) {
  const input = make("input", {
    type: "color",
    value: colourOf(name),
    ariaLabel: `Colour of ${name}`,
    title: "Change the colour",
  });
  input.onchange = () => {
    input.blur();
    update({ colours: { ...state.colours, [name]: input.value } });
  };
  return input;
}

/** @param {FunctionSums} sums */
function nameField({ name, count, inclusive }) {
  const className = count + inclusive > 0 ? "" : "off";
  const input = make("input", {
    className,
    value: titleOf(name),
    title: name,
    ariaLabel: `Name of ${name}`,
    spellcheck: false,
  });
  input.onchange = () => {
    input.blur();
    update({ names: { ...state.names, [name]: input.value.trim() || name } });
  };
  return input;
}

/** @param {string} colour @param {string} name @param {number} share */
function summaryRow(colour, name, share) {
  return make(
    "tr",
    {},
    make("td", { className: "name" }, swatch(colour), name),
    make("td", { className: "number" }, percent(share)),
  );
}

function contents() {
  const sums = totals();
  if (!sums) return [];
  const { functions, waits, time, caption } = sums;
  /** @type {import("./table.js").Column<FunctionSums>[]} */
  const columns = [
    switches("hidden", "Show", "Show"),
    { title: "", show: colourPicker },
    { title: "Function", kind: "name", show: nameField, value: ({ name }) => titleOf(name) },
    numbers("Calls", ({ count }) => count, brief),
    numbers("Time", ({ exclusive }) => exclusive / time, percent, "Its share of the rows' time, without nested calls"),
    switches("unsearched", "Find", "Search for"),
  ];
  const inMpi = sum(functions.map(({ exclusive }) => exclusive)) / time;
  const all = link("All", () => update({ hidden: [], unsearched: [] }));
  const none = link("None", () => update({ hidden: functions.map(({ name }) => name) }));
  const waiting = WAIT_KINDS.map((kind, index) => summaryRow(WAIT_COLOURS[index], kind, waits[index] / time));
  return [
    make(
      "div",
      { className: "title" },
      make("span", {}, make("b", {}, `${percent(inMpi)} in MPI`), quiet(` of ${caption}`)),
    ),
    ...(state.trace.is_replayed
      ? [make("div", { className: "title" }, heading("Waiting for others")), make("table", {}, ...waiting)]
      : []),
    make("div", { className: "title" }, heading("Functions"), all, none),
    table("legend", columns, functions, "Time"),
  ];
}

export function showLegend() {
  const legend = find("legend", HTMLElement);
  const isBeingEdited = () => legend.querySelector('input:focus:not([type="checkbox"])');
  watch(
    () => [totals(), state.hidden, state.unsearched, state.colours, state.names, state.sorting],
    () => isBeingEdited() || fill(legend, ...contents()),
  );
}
