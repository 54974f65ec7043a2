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

/** Runs in the page: resolves once a picture that meets the condition has been drawn. @param {string} condition */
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

/** Runs in the page: the time from a key to the drawing of the new picture, and of the sharp one. @param {string} key */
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

/**
 * @template Figures
 * @param {import("playwright-core").Browser} browser
 * @param {(page: import("playwright-core").Page, elapsed: () => number, mebibytes: (key: string) => number) => Promise<Figures>} measure
 */
async function withViewer(browser, measure) {
  const page = await browser.newPage({ viewport: WINDOW });
  const began = performance.now();
  const viewer = spawn(mpiscope, ["view", run, "--no-browser"], { stdio: ["ignore", "pipe", "inherit"] });
  /** @param {string} key */
  const mebibytes = (key) => parseInt(readFileSync(`/proc/${viewer.pid}/status`, "utf8").split(`${key}:`)[1]) / 1024;
  try {
    const [url] = await once(createInterface(viewer.stdout), "line");
    await page.goto(url, { waitUntil: "commit" });
    return await measure(page, () => performance.now() - began, mebibytes);
  } finally {
    viewer.kill();
    await page.close();
  }
}

/** @param {number[]} values @param {number} part */
const quantile = (values, part) => values.toSorted((a, b) => a - b)[Math.floor(part * (values.length - 1))];

const browser = await launch();
const figures = await withViewer(browser, async (page, elapsed, mebibytes) => {
  let own = 0;
  const sampler = setInterval(() => (own = Math.max(own, mebibytes("RssAnon"))), 50);
  const first = await page.evaluate(drawn, "any").then(elapsed);
  const matched = await page.evaluate(drawn, "whole").then(elapsed);
  await page.waitForTimeout(2000);
  const moves = [];
  for (const key of KEYS) moves.push(...[await page.evaluate(timeKey, key)].filter((move) => move !== null));
  clearInterval(sampler);
  const times = moves.map(({ first }) => first);
  return {
    first,
    matched,
    median: quantile(times, 0.5),
    slow: quantile(times, 0.95),
    slowInServer: quantile(
      moves.map(({ server }) => server),
      0.95,
    ),
    sharp: Math.max(...moves.map(({ sharp }) => sharp)),
    peak: mebibytes("VmHWM"),
    private: own,
  };
});
const reopened = await withViewer(browser, (page, elapsed) => page.evaluate(drawn, "any").then(elapsed));
const cache = parseInt(execFileSync("du", ["-sm", String(process.env.XDG_CACHE_HOME)]).toString());
console.log(JSON.stringify({ ...figures, reopened, cache }));
await browser.close();
