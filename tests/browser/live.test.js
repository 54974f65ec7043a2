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
  await read("#panel", /MPI_Recv .*It had not returned/);
});
