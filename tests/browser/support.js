// One page for a file's tests, on the viewer that MPISCOPE_TEST_URL names.

import assert from "node:assert/strict";
import { after, afterEach } from "node:test";
import { launch } from "../../scripts/chromium.js";

export const url = process.env.MPISCOPE_TEST_URL;
export const MARKUP = "<img src=x onerror=window.isHijacked=true>";

const browser = await launch();
export const page = await browser.newPage({ viewport: { width: 1300, height: 800 } });
page.setDefaultTimeout(60_000);
const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("request", (request) => request.url().startsWith(url) || faults.push(`asked for ${request.url()}`));
afterEach(() => assert.deepEqual(faults.splice(0), []));
after(() => browser.close());

/** Waits until an element's text matches, and returns the match. */
export async function read(selector, pattern) {
  const element = page.locator(selector).filter({ hasText: pattern }).first();
  await element.waitFor();
  return (await element.textContent()).match(pattern);
}

export async function settled() {
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
  await page.locator('#rows[aria-busy="false"]').waitFor();
}

/** The range in view, in seconds. */
export async function view() {
  await settled();
  const texts = await Promise.all(["#from", "#to"].map((id) => page.inputValue(id)));
  return texts.map((text) => parseFloat(text.replaceAll(" ", "")));
}

/** The point in a labelled row that lies at this part of the canvas's width. */
export async function pointAt(label, part) {
  const [canvas, row] = await Promise.all(
    ["#rows", `.label:has-text("${label}")`].map((it) => page.locator(it).first().boundingBox()),
  );
  return [canvas.x + part * canvas.width, row.y + row.height * 0.9];
}

export function colourAt([x, y]) {
  return page.locator("#rows").evaluate(
    (canvas, [x, y]) => {
      const { left, top } = canvas.getBoundingClientRect();
      const [red, green, blue] = canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data;
      return `#${((red << 16) | (green << 8) | blue).toString(16).padStart(6, "0")}`;
    },
    [x, y],
  );
}

export async function assertNoMarkup() {
  assert.equal(await page.evaluate(() => window.isHijacked), undefined);
  assert.equal(await page.locator("img").count(), 1);
}
