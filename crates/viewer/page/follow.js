// Fetches each edition of the trace: as the server's index grows, and as a live job goes on.

import { Outdated, ask, pause } from "./server.js";
import { state, update } from "./state.js";
import { traceFrom } from "./trace.js";

/** @type {Record<string, string>} */
const STAGES = { reading: "Reading the trace", aligning: "Aligning the nodes' clocks", matching: "Matching messages" };

export async function follow() {
  for (let isDone = false; !isDone;) {
    try {
      isDone = await catchUp();
    } catch (error) {
      if (error instanceof Outdated) continue;
      update({ status: error instanceof Error ? error.message : String(error) });
      await pause(2000);
    }
    while (document.hidden && state.trace.is_live) await pause(500);
  }
}

/** Returns whether there will be no further edition. */
async function catchUp() {
  /** @type {{edition: number, stage: string | {failed: string}, progress: number}} */
  const { edition, stage, progress } = await ask("status", state.trace.edition, {});
  if (edition !== state.trace.edition) {
    const trace = traceFrom(await ask("summary", edition, {}), edition);
    const gain = state.isFollowing && state.trace.is_live ? trace.end - state.trace.end : 0;
    update({ trace, zoom: gain && state.zoom ? [trace.end - (state.zoom[1] - state.zoom[0]), trace.end] : state.zoom });
  }
  if (typeof stage !== "string") {
    update({ status: stage.failed });
    return true;
  }
  const isBusy = stage in STAGES && !state.trace.is_replayed;
  update({ status: isBusy ? `${STAGES[stage]}… ${progress > 0 ? `${Math.floor(100 * progress)}%` : ""}` : "" });
  return state.trace.is_replayed && !state.trace.is_live;
}
