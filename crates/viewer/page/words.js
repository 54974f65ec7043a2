// Numbers as the page spells and reads them. Times are nanoseconds.

/** @type {[string, number][]} */
const UNITS = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
  ["ns", 1],
];

/** @param {number} value */
const threeDigits = (value) => String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

/** @param {number} nanoseconds */
const unitOf = (nanoseconds) => UNITS.find(([, size]) => nanoseconds >= size) ?? UNITS[3];

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  const [unit, size] = unitOf(nanoseconds * 1.0005);
  return `${threeDigits(nanoseconds / size)} ${unit}`;
}

/**
 * With every digit, in the unit that suits `scale`.
 * @param {number} nanoseconds
 * @param {number} [scale]
 */
export function exactDuration(nanoseconds, scale = nanoseconds) {
  const [unit, size] = unitOf(scale);
  return `${Math.round(nanoseconds) / size} ${unit}`;
}

/**
 * Such as "1.204 377 s", to at least the given precision.
 * @param {number} time
 * @param {number} [precision]
 */
export function moment(time, precision = 1) {
  const whole = Math.round(time);
  const groups =
    String(whole % 1e9)
      .padStart(9, "0")
      .match(/.../g) ?? [];
  return `${Math.floor(whole / 1e9)}.${groups.slice(0, precision >= 1e6 ? 1 : precision >= 1e3 ? 2 : 3).join(" ")} s`;
}

/**
 * Reads "1.5", "20 ms" or what `moment` writes. A bare number is seconds.
 * @param {string} text
 */
export function parseTime(text) {
  const [, digits, unit] = text.replace(/\s/g, "").match(/^(\d+\.?\d*|\.\d+)([mµun]?)s?$/) ?? [];
  const exponent = { "": 9, m: 6, µ: 3, u: 3, n: 0 }[unit];
  return digits === undefined ? null : Math.round(Number(`${digits}e${exponent}`));
}

/** @param {number} count */
export const grouped = (count) => Math.round(count).toLocaleString("en");

/** @param {number} count */
export const brief = (count) =>
  count < 1e4 ? grouped(count) : count.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return power === 0
    ? counted(Math.round(bytes), "byte")
    : `${threeDigits(bytes / 1024 ** power)} ${" KMGTP"[power]}iB`;
}

/** @param {number} share */
export const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

/**
 * Such as "ranks 0-2, 5".
 * @param {number[]} ranks in order
 */
export function rankList(ranks) {
  const firsts = ranks.flatMap((rank, index) => (ranks[index - 1] === rank - 1 ? [] : [index]));
  const runs = firsts.slice(0, 5).map((first, run) => {
    const last = (firsts[run + 1] ?? ranks.length) - 1;
    return first === last ? ranks[first] : `${ranks[first]}-${ranks[last]}`;
  });
  const more = firsts.length > 5 ? ` and ${ranks.length - firsts[5]} more` : "";
  return `${ranks.length === 1 ? "rank" : "ranks"} ${runs.join(", ")}${more}`;
}

/** @param {import("./trace.js").Location} location */
export function placeName({ file, line, function: within, module, address }) {
  if (file && line) return `${file.split("/").at(-1)}:${line}`;
  return within ?? (module ? `${module}+0x${(address ?? 0).toString(16)}` : "an unknown place");
}
