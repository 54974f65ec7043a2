// Keeps the view in the address, after its `#`, so that a link or a reload restores it.

import { pause } from "./server.js";
import { USUAL_VIEW, state, update, watch } from "./state.js";

/** @typedef {keyof typeof USUAL_VIEW} Key */

const KEYS = /** @type {Key[]} */ (Object.keys(USUAL_VIEW));

/** @param {unknown} value */
const isTime = (value) => typeof value === "number" && value >= 0 && value < 2 ** 53;
/** @param {unknown} value */
const isText = (value) => typeof value === "string";
/** @param {unknown} value */
const isRange = (value) => Array.isArray(value) && value.length === 2 && value.every(isTime) && value[0] < value[1];
/** @param {(item: unknown) => boolean} isItem @returns {(value: unknown) => boolean} */
const listOf = (isItem) => (value) => Array.isArray(value) && value.every(isItem);
/** @param {(item: unknown) => boolean} isItem @returns {(value: unknown) => boolean} */
const recordOf = (isItem) => (value) => value instanceof Object && Object.values(value).every(isItem);

/** @type {Partial<Record<Key, (value: unknown) => boolean>>} */
const CHECKS = {
  zoom: isRange,
  measured: isRange,
  selection: (value) => ["rank", "thread", "time", "depth"].every((key) => Number.isSafeInteger(Object(value)[key])),
  pins: listOf(isTime),
  rowHeight: isTime,
  scroll: isTime,
  colours: recordOf((colour) => /^#[0-9a-f]{6}$/.test(String(colour))),
  names: recordOf(isText),
};

/**
 * A value that makes no sense is left as usual.
 * @param {Key} key
 * @param {string | null} text
 */
function parse(key, text) {
  const usual = USUAL_VIEW[key];
  if (text === null || typeof usual === "string") return text ?? usual;
  try {
    const value = JSON.parse(text);
    const check = CHECKS[key] ?? (Array.isArray(usual) ? listOf(isText) : () => typeof value === typeof usual);
    return check(value) ? value : usual;
  } catch {
    return usual;
  }
}

function restore() {
  const given = new URLSearchParams(location.hash.slice(1));
  update(Object.fromEntries(KEYS.map((key) => [key, parse(key, given.get(key))])));
  update({ isFollowing: !state.zoom });
}

export function currentLink() {
  const changed = KEYS.filter((key) => JSON.stringify(state[key]) !== JSON.stringify(USUAL_VIEW[key]));
  const pairs = changed.map((key) => {
    const text = typeof state[key] === "string" ? state[key] : JSON.stringify(state[key]);
    return `${key}=${encodeURIComponent(text).replace(/%(2C|3A|5B|5D)/g, decodeURIComponent)}`;
  });
  return location.origin + location.pathname + (pairs.length ? `#${pairs.join("&")}` : "");
}

export function keepLink() {
  restore();
  addEventListener("hashchange", restore);
  watch(
    () => KEYS.map((key) => state[key]),
    async (signal) => {
      // Browsers refuse a page that rewrites its address too often.
      await pause(300, signal);
      history.replaceState(null, "", currentLink());
    },
  );
}
