// The page, on three ranks of tests/programs/viewed.c: rank 2 once waits 300 ms for rank 1.

import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { MARKUP, assertNoMarkup, colourAt, page, pointAt, read, settled, url, view } from "./support.js";

const [RECEIVE_COLOUR, TRACK_COLOUR] = ["#2fb38a", "#eef0f4"];

await page.goto(url);
await read("#legend", /late sender/);

beforeEach(async () => {
  await page.evaluate(() => {
    document.activeElement.blur();
    location.hash = `fresh=${Math.random()}`;
  });
  await page.mouse.move(0, 0);
  await settled();
});

async function frameTheDelay() {
  await page.click('.label:has-text("rank 2")');
  await page.fill("#query", "recv >200ms");
  await page.click("#longest");
  await read("#panel h2", /MPI_Recv .* on rank 2/);
  await page.keyboard.press("f");
  await settled();
}

test("the wheel, a drag, the keys and typed times move the view, and it can be undone", async () => {
  const [, end] = await view();
  await page.mouse.move(...(await pointAt("rank 1", 0.75)));
  await page.mouse.wheel(0, -240);
  await page.locator("#undo:enabled").waitFor();
  const [from, to] = await view();
  assert.ok(Math.abs(from / end - 0.375) < 0.01 && Math.abs(to / end - 0.875) < 0.01, `${from} to ${to} of ${end}`);

  await page.mouse.down();
  await page.mouse.move(...(await pointAt("rank 1", 0.95)));
  await page.mouse.up();
  const panned = await view();
  assert.ok(Math.abs((from - panned[0]) / (to - from) - 0.2) < 0.01);
  await page.keyboard.press("0");
  assert.deepEqual(await view(), [0, end]);
  await page.keyboard.press("u");
  assert.deepEqual(await view(), panned);

  for (const [field, time] of [
    ["#from", "100.000 001 ms"],
    ["#to", "0.100000051"],
  ]) {
    await page.fill(field, time);
    await page.press(field, "Enter");
  }
  assert.deepEqual(await view(), [0.100000001, 0.100000051]);
});

test("a search finds the planted delay, and the selection names its cause and its source", async () => {
  await frameTheDelay();
  const [, waited] = await read("#panel", /([\d.]+) ms for rank 1 \(late sender\)/);
  assert.ok(waited > 200, waited);
  await read("#panel", /Mostly caused by rank 1: computing before MPI_Isend/);
  await read("#panel", /32 bytes from rank 1, tag 5/);
  await read(".source .current", /16\s*MPI_Recv\(received/);
  assert.equal(await colourAt(await pointAt("rank 2", 0.5)), RECEIVE_COLOUR);
  await page.keyboard.press("g");
  await read("#panel h2", /MPI_Isend .* on rank 1/);
  await page.keyboard.press("ArrowRight");
  await read("#panel h2", /MPI_Recv .* on rank 1/);
  await page.fill("#query", "recv >1000s");
  await page.press("#query", "Enter");
  await read("#matches", /no such call/);
});

test("a click selects a call or the computing between calls, and a link restores the view", async () => {
  await frameTheDelay();
  await page.mouse.click(...(await pointAt("rank 1", 0.6)));
  await read("#panel h2", /Computing .* on rank 1/);
  await page.mouse.click(...(await pointAt("rank 2", 0.5)));
  const [[title], before] = [await read("#panel h2", /MPI_Recv .* on rank 2/), await view()];
  await page.waitForURL(/zoom=.*selection=.*rank%22:2/);
  await page.reload();
  await read("#panel h2", title);
  assert.deepEqual(await view(), before);
});

test("the legend counts and hides functions, and a measured range has its own statistics", async () => {
  await read('#legend tr:has([name="hidden MPI_Recv"])', /^30/);
  await page.click('[name="Messages"]');
  await read("#panel", /30 messages, 960 bytes/);
  await page.click('[name="Causes of waiting"]');
  await read("#panel tbody tr", /computing before MPI_Isend.*rank 1/);
  await frameTheDelay();
  await page.keyboard.down("Shift");
  await page.mouse.move(...(await pointAt("rank 2", 0.4)));
  await page.mouse.down();
  await page.mouse.move(...(await pointAt("rank 2", 0.6)));
  await page.mouse.up();
  await page.keyboard.up("Shift");
  await read("#legend", /100.0% in MPI of [\d.]+ ms measured, 1 of 3 rows/);
  await page.click('[name="hidden MPI_Recv"]');
  await settled();
  assert.equal(await colourAt(await pointAt("rank 2", 0.3)), TRACK_COLOUR);
});

test("a callback's call is nested in the call that ran it", async () => {
  await page.fill("#query", "barrier");
  await page.press("#query", "Enter");
  await read("#panel h2", /MPI_Barrier/);
  await page.press("#query", "Escape");
  await page.keyboard.press("ArrowLeft");
  await read("#panel h2", /MPI_Comm_free \d\d[\d.]* ms/);
});

test("names from the program stay text", async () => {
  assert.equal(await page.textContent("#program"), MARKUP);
  await frameTheDelay();
  await read(".source", '<img src=x onerror="window.isHijacked=true">');
  await page.mouse.move(...(await pointAt("rank 2", 0.5)));
  await read("#tooltip", `${MARKUP}.c:16`);
  await page.selectOption("#grouping", "scope");
  await read(".label", MARKUP);
  for (const tab of await page.getByRole("tab").all()) {
    await tab.click();
    await settled();
    await assertNoMarkup();
  }
});

test("a link that makes no sense opens the usual view", async () => {
  const whole = await view();
  await page.goto(`${url}#zoom=[9,"a"]&selection=4&colours={"MPI_Recv":7}&hidden=3&scroll=-1&tab=constructor`);
  assert.deepEqual(await view(), whole);
});
