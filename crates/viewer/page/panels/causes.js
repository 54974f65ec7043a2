// The code that kept other ranks waiting, over the whole run.

import { WAIT_COLOURS } from "../colours.js";
import { bar, line, link, make, pane, quiet } from "../dom.js";
import { revealRow, rowFinder } from "../rows.js";
import { select } from "../selection.js";
import { state, update } from "../state.js";
import { numbers, table } from "../table.js";
import { codeName } from "../trace.js";
import { duration, percent } from "../words.js";
import { frame } from "../zoom.js";

/** @typedef {import("../trace.js").Cause} Cause */

/** @param {Cause} cause */
function culprits({ ranks, rank_count, lost }) {
  const named = ranks.slice(0, 3).filter(([, time], index) => index === 0 || time > lost / 20);
  const more = rank_count > named.length ? ` and ${rank_count - named.length} more` : "";
  return make(
    "span",
    {},
    named.map(([rank, time]) => `rank ${rank} (${percent(time / lost)})`).join(", "),
    quiet(more),
  );
}

/** @param {Cause} cause */
function showWorst({ worst: { lane, begin, end } }) {
  select(lane, (begin + end) / 2);
  frame(begin, end, 0.75);
  revealRow(rowFinder()(lane) ?? 0);
  update({ tab: "Selection" });
}

/** @type {import("./tabs.js").Panel} */
export const causesPanel = {
  inputs: () => [state.trace, state.sorting],
  panes() {
    const { trace } = state;
    if (!trace.causes.length)
      return [pane(quiet(trace.is_replayed ? "No rank waited for another." : "Messages are still being matched."))];
    /** @param {Cause} cause */
    const code = ({ code }) =>
      make("span", {}, codeName(trace, code), trace.sites[code.site][2] && quiet(` in ${trace.sites[code.site][2]}`));
    /** @type {import("../table.js").Column<Cause>[]} */
    const columns = [
      numbers("Time lost", ({ lost }) => lost, duration, "By all the ranks that waited"),
      { title: "", show: ({ lost }) => bar([{ share: lost / trace.causes[0].lost, colour: WAIT_COLOURS[0] }]) },
      { title: "Code", kind: "name", value: (cause) => codeName(trace, cause.code), show: code },
      { title: "Run by", show: culprits },
      {
        title: "Worst case",
        kind: "number",
        value: ({ worst }) => worst.share,
        show: (cause) => link(duration(cause.worst.share), () => showWorst(cause)),
      },
    ];
    const caption = line(quiet("Over the whole run, each wait is charged to what the late rank was doing instead."));
    return [pane(caption, table("causes", columns, trace.causes, "Time lost"))];
  },
};
