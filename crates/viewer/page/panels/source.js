// A pane with a call's source, and its callers to choose from.

import { fill, line, link, make, pane, quiet } from "../dom.js";
import { ask } from "../server.js";
import { state } from "../state.js";
import { placeName } from "../words.js";

/** @typedef {import("../trace.js").Location} Location */

const LINES_AROUND = 150;
/** @type {Map<string, string[] | null>} */
const files = new Map();

/** @param {string} file */
async function linesOf(file) {
  if (!files.get(file)) files.set(file, (await ask("source", state.trace.edition, { file }))?.split("\n") ?? null);
  return files.get(file);
}

/**
 * A file that has changed since the run would mislead, so only the recorded line is shown then.
 * @param {Location} location
 */
async function listing({ file, line: number, source }) {
  if (!file || !number)
    return [line(quiet("There are no source lines for this code. Compile it with -g to get them."))];
  const lines = await linesOf(file);
  const isIntact = lines && number <= lines.length && (!source || lines[number - 1].includes(source.trim()));
  const first = isIntact ? Math.max(1, number - LINES_AROUND) : number;
  const shown = isIntact ? lines.slice(first - 1, number + LINES_AROUND) : source ? [source] : [];
  const rows = shown.map((text, index) =>
    make(
      "div",
      { className: first + index === number ? "current" : "" },
      make("span", {}, String(first + index)),
      make("span", {}, text),
    ),
  );
  const excuse = lines ? "has changed since the run" : "is not at hand";
  return [make("div", { className: "source" }, ...rows), !isIntact && line(quiet(`${file} ${excuse}.`))];
}

/** @param {Location[]} path the program's own line, then its callers */
export async function sourcePane(path) {
  const element = pane();
  /** @param {Location} chosen */
  const show = async (chosen) => {
    const callers = path.flatMap((place, index) => {
      const name = placeName(place);
      const control = place === chosen ? make("b", {}, name) : link(name, () => show(place));
      control.title = [place.function, place.file].filter(Boolean).join("\n");
      return [
        index > 0 && quiet(" ← "),
        control,
        place === chosen && place.line !== null && place.function && quiet(` in ${place.function}`),
      ];
    });
    fill(element, make("div", { className: "source-title" }, ...callers), ...(await listing(chosen)));
    requestAnimationFrame(() => {
      const current = element.querySelector(".current");
      if (current instanceof HTMLElement) element.scrollTop = current.offsetTop - element.clientHeight / 2;
    });
  };
  if (path.length) await show(path[0]);
  else fill(element, quiet("It is not known where this call was made."));
  return element;
}
