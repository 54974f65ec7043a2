// The page, on two ranks of tests/programs/viewed.c that run until the file `hang-now` exists.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { assertNoMarkup, page, read, url, view } from "./support.js";

await page.goto(url);

test("the view follows a live job", async () => {
  await read("#facts", /running/);
  const [, end] = await view();
  await page.waitForFunction((text) => document.getElementById("to").value !== text, await page.inputValue("#to"));
  assert.ok((await view())[1] > end);
});

test("a hang shows its verdict, and leads to the blocked call", async () => {
  writeFileSync("hang-now", "");
  await page.locator("#follow").waitFor({ state: "hidden" });
  await page.click('#banner .verdict button:has-text("Details")');
  await read("#panel", /error\[deadlock\]/);
  await assertNoMarkup();
  await page.click("#panel article button");
  const [, blocked] = await read("#panel", /MPI_Recv .*? on rank \d([\d. ]+) s to .*It had not returned/);
  await page.click('button:has-text("Zoom to the last calls")');
  await page.waitForURL(/zoom=/);
  const [[from, to], began] = [await view(), parseFloat(blocked.replaceAll(" ", ""))];
  assert.ok(from > 0 && from < began && began < to, `${began} is not in ${from} to ${to}`);
});
