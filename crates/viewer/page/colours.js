// Functions of a family have like colours, the same in every trace. Reds are kept for waiting.

import { matchingSites } from "./search.js";
import { derived, state } from "./state.js";

/**
 * The first pattern that matches decides.
 * @type {[RegExp, string[]][]}
 */
const FAMILIES = [
  [/^MPI_Send$/, ["#4f8ff7"]],
  [/^MPI_Isend$/, ["#86b7fb"]],
  [/^MPI_Recv$/, ["#2fb38a"]],
  [/^MPI_Irecv$/, ["#8ad6a4"]],
  [/^MPI_Wait$/, ["#e3b341"]],
  [/^MPI_Waitall$/, ["#d9a04a"]],
  [/^MPI_Allreduce$/, ["#9a7bf0"]],
  [/^MPI_Barrier$/, ["#d283d9"]],
  [/^MPI_Bcast$/, ["#c9b8f8"]],
  [/^MPI_File_/, ["#b98a62", "#cfa580", "#a37650"]],
  [/^MPI_(Win_|R?(put|get|accumulate|get_accumulate)$|Fetch|Compare)/i, ["#3fb0b8", "#6fcbc9", "#4a9aa8"]],
  [/sendrecv/i, ["#35b5d6", "#6ccbe3"]],
  [/send|start|pready/i, ["#6aa2f0", "#5b9bd5", "#9cc3f5"]],
  [/recv|probe/i, ["#5cbf73", "#55c4a8", "#7fbf5a"]],
  [/^MPI_(Wait|Test|Parrived)/, ["#c9bb4c", "#e6c86e", "#b5b04a", "#dcb880"]],
  [/reduce|gather|scatter|alltoall|scan|bcast|barrier/i, ["#7b83e0", "#b174d4", "#c9a4e8", "#a0a4f0", "#e0a0d8"]],
  [/^MPI_(Init|Finalize|Session)/, ["#8d99ad"]],
  [/^/, ["#9aa9b8", "#a9b3a0", "#b0a8bd", "#86a5b0"]],
];

/** As `WAIT_KINDS`. */
export const WAIT_COLOURS = ["#e5484d", "#f2782b", "#e0408f"];

/** @param {string} name */
export function colourOf(name) {
  const [, shades] = FAMILIES.find(([pattern]) => pattern.test(name)) ?? FAMILIES[0];
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 65521, 0);
  return Object.hasOwn(state.colours, name) ? state.colours[name] : shades[hash % shades.length];
}

/**
 * What the user has renamed a function to.
 * @param {string} name
 */
export const titleOf = (name) => (Object.hasOwn(state.names, name) ? state.names[name] : name);

/** The style sheet's colours, for canvases. */
export const theme = derived(
  () => [state.isDark],
  () => {
    document.documentElement.dataset.theme = state.isDark ? "dark" : "light";
    const style = getComputedStyle(document.body);
    /** @param {string} name */
    const get = (name) => style.getPropertyValue(`--${name}`);
    const [paper, track, line, ink, quiet] = ["paper", "track", "line", "ink", "quiet"].map(get);
    const [faded, accent, alarm, caution, path] = ["faded", "accent", "alarm", "caution", "path"].map(get);
    return { paper, track, line, ink, quiet, faded, accent, alarm, caution, path, font: `11px ${style.fontFamily}` };
  },
);

/** What is drawn in which colour: a search, or the showing of waits, greys the rest. */
export const palette = derived(
  () => [state.trace, state.colours, state.shading, matchingSites(), theme()],
  () => {
    const { functions, sites } = state.trace;
    const sought = matchingSites();
    const callees = sought && new Set([...sought].map((site) => sites[site][0]));
    const isLit = state.shading !== "waits";
    const byFunction = functions.map((name, index) =>
      isLit && callees?.has(index) !== false ? colourOf(name) : theme().faded,
    );
    const bySite = sites.map(([callee], site) => (sought?.has(site) === false ? theme().faded : byFunction[callee]));
    return { byFunction, bySite };
  },
);

/** @param {string} colour such as "#4f8ff7" */
export const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/**
 * A colour that can be read on this one.
 * @param {string} colour
 */
export function inkOn(colour) {
  const [red, green, blue] = channels(colour);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 115 ? "#0d1320" : "#ffffff";
}
