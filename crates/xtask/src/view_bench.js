// Times `MPISCOPE view RUN` in a browser that is already open, and prints the figures as JSON.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { launch } from "../../../scripts/chromium.js";

const [mpiscope, run] = process.argv.slice(2);
const WINDOW = { width: 1600, height: 1000 };
/** From the whole run down to single calls, panning on the way; then the same with taller rows. */
const DESCENT = [..."wwd".repeat(18)];
const KEYS = [...DESCENT, "0", ..."]]]]]]]]]]", ...DESCENT];

/**
 * Runs in the page: resolves once a picture that meets the condition has been drawn.
 * @param {string} condition
 */
async function drawn(condition) {
  const { state, watch } = await import(new URL("state.js", location.href).href);
  const isMet = () => state.picture && (condition === "any" || (state.isSettled && state.picture.trace.is_replayed));
  if (!isMet())
    await new Promise((resolve) =>
      watch(
        () => [isMet()],
        () => isMet() && resolve(null),
      ),
    );
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

/**
 * Runs in the page: the time from a key to the drawing of the new picture, and of the sharp one.
 * @param {string} key
 */
async function timeKey(key) {
  const { state, watch } = await import(new URL("state.js", location.href).href);
  /** @param {() => boolean} isMet */
  const until = async (isMet) => {
    if (!isMet())
      await new Promise((resolve) =>
        watch(
          () => [isMet()],
          () => isMet() && resolve(null),
        ),
      );
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - began;
  };
  performance.clearResourceTimings();
  const [{ picture, zoom }, began] = [state, performance.now()];
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  await new Promise((resolve) => setTimeout(resolve));
  if (state.zoom === zoom) return until(() => state.isSettled).then(() => null);
  const [first, sharp] = [await until(() => state.picture !== picture), await until(() => state.isSettled)];
  const request = performance.getEntriesByType("resource").find(({ name }) => name.endsWith("/picture"));
  await until(() => state.statistics.range[0] === (state.zoom?.[0] ?? 0));
  return { first, sharp, server: request?.duration ?? NaN };
}

/** Starts the viewer, and returns once it has printed its address. */
async function startViewer() {
  const began = performance.now();
  const viewer = spawn(mpiscope, ["view", run, "--no-browser"], { stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => viewer.kill());
  const [url] = await once(createInterface(viewer.stdout), "line");
  /** @param {string} key */
  const mebibytes = (key) => parseInt(readFileSync(`/proc/${viewer.pid}/status`, "utf8").split(`${key}:`)[1]) / 1024;
  return { url, mebibytes, elapsed: () => performance.now() - began, stop: () => viewer.kill() };
}

/**
 * Returns once the first picture has been drawn.
 * @param {import("playwright-core").Page} page
 */
async function open(page) {
  const viewer = await startViewer();
  await page.goto(viewer.url, { waitUntil: "commit" });
  await page.evaluate(drawn, "any");
  return { ...viewer, first: viewer.elapsed() };
}

/** Asks what the page asks first, without the page. */
async function timeServerAlone() {
  const { url, elapsed, stop } = await startViewer();
  /** @param {string} name @param {object} question */
  const ask = (name, question) => fetch(url + name, { method: "POST", body: JSON.stringify(question) });
  let status;
  do status = await (await ask("status", { edition: 0 })).json();
  while (!status.summary);
  const { edition, summary } = status;
  const rows = [...summary.lanes.keys()].slice(0, WINDOW.height / 4).map((lane) => ({ lanes: [lane] }));
  const question = {
    edition,
    from: 0,
    to: summary.end,
    width: WINDOW.width,
    rows,
    shares: 6,
    arrows: true,
    draft: true,
  };
  await (await ask("picture", question)).arrayBuffer();
  stop();
  return elapsed();
}

/** @param {number[]} values @param {number} part */
const quantile = (values, part) => values.toSorted((a, b) => a - b)[Math.floor(part * (values.length - 1))];

const browser = await launch();
const page = await browser.newPage({ viewport: WINDOW });
const { first, elapsed, mebibytes, stop } = await open(page);
let own = 0;
const sampler = setInterval(() => (own = Math.max(own, mebibytes("RssAnon"))), 50);
const matched = await page.evaluate(drawn, "whole").then(elapsed);
await page.waitForTimeout(2000);
const moves = [];
for (const key of KEYS) moves.push(...[await page.evaluate(timeKey, key)].filter((move) => move !== null));
clearInterval(sampler);
const peak = mebibytes("VmHWM");
stop();

const [reopenings, inServer] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
for (let round = 0; round < 3; round++) {
  await page.goto("about:blank");
  inServer.push(await timeServerAlone());
  const again = await open(page);
  again.stop();
  reopenings.push(again.first);
}
await browser.close();

const [times, serverTimes] = [moves.map(({ first }) => first), moves.map(({ server }) => server)];
const figures = {
  first,
  matched,
  reopened: quantile(reopenings, 0.5),
  reopenedInServer: quantile(inServer, 0.5),
  median: quantile(times, 0.5),
  slow: quantile(times, 0.95),
  slowInServer: quantile(serverTimes, 0.95),
  sharp: Math.max(...moves.map(({ sharp }) => sharp)),
  peak,
  private: own,
  cache: parseInt(execFileSync("du", ["-sm", String(process.env.XDG_CACHE_HOME)]).toString()),
};
console.log(JSON.stringify(figures));
