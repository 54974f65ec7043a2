// Fetches each edition of the trace: as the server's index grows, and as a live job goes on.

import { ask, pause } from "./server.js";
import { state, update } from "./state.js";
import { traceFrom } from "./trace.js";

/** @type {Record<string, string>} */
const STAGES = { reading: "Reading the trace", aligning: "Aligning the nodes' clocks", matching: "Matching messages" };

export async function follow() {
  for (let isDone = false; !isDone;) {
    try {
      isDone = await catchUp();
    } catch (error) {
      update({ fault: error instanceof Error ? error.message : String(error) });
      await pause(2000);
    }
    while (document.hidden && state.trace.is_live) await pause(500);
  }
}

/** Returns whether there will be no further edition. */
async function catchUp() {
  /**
   * @type {{edition: number, stage: string | {failed: string}, progress: number, summary: import("./trace.js").Trace |
   *   null}}
   */
  const { edition, stage, progress, summary } = await ask("status", state.trace.edition, {});
  update({ fault: "" });
  if (summary) {
    const trace = traceFrom(summary, edition);
    const gain = state.isFollowing && state.trace.is_live ? trace.end - state.trace.end : 0;
    update({ trace, zoom: gain && state.zoom ? [trace.end - (state.zoom[1] - state.zoom[0]), trace.end] : state.zoom });
  }
  if (typeof stage !== "string") {
    update({ status: `The trace cannot be read further: ${stage.failed}` });
    return true;
  }
  const isBusy = stage in STAGES && !state.trace.is_replayed;
  update({ status: isBusy ? `${STAGES[stage]}… ${progress > 0 ? `${Math.floor(100 * progress)}%` : ""}` : "" });
  return state.trace.is_replayed && !state.trace.is_live;
}
