// The page, on tests/programs/tuned.c under `--pvar queues`: seven messages wait for rank 0 for a while.

import assert from "node:assert/strict";
import { test } from "node:test";
import { page, pointAt, read, settled, url } from "./support.js";

const picture = () => page.locator("#rows").evaluate((canvas) => canvas.toDataURL());

test("a sampled variable is chosen, drawn and read under the pointer", async () => {
  await page.goto(url);
  await read("#variable-range", /^0 to/);
  await page.selectOption("#variable", "pml_ob1_unexpected_msgq_length");
  await read("#variable-range", /^0 to [78]$/);
  await settled();
  const drawn = await picture();
  const [[left, y], [right]] = await Promise.all([0, 1].map((part) => pointAt("rank 0", part)));
  let tip = "";
  for (let x = right - 2; x > left && !tip.includes("= 7"); x -= 8) {
    await page.mouse.move(x, y);
    tip = await page.textContent("#tooltip");
  }
  assert.match(tip, /pml_ob1_unexpected_msgq_length = 7/);

  await page.selectOption("#variable", "(none)");
  await page.locator("#variable-range:empty").waitFor({ state: "attached" });
  await settled();
  assert.notEqual(await picture(), drawn);
});
