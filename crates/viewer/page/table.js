// Tables that sort by a click on a column's title.

import { make } from "./dom.js";
import { state, update } from "./state.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => import("./dom.js").Child} show
 * @property {(item: Item) => number | string} [value] what it sorts by: numbers downwards, text upwards
 * @property {string} [kind] the cells' class
 * @property {string} [hint]
 */

/**
 * @template Item
 * @param {string} name tells this table's order from the others'
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 * @param {string} usualOrder a column's title
 * @param {number} [most] how many items are shown
 */
export function table(name, columns, items, usualOrder, most = Infinity) {
  const { title: order, isReversed } = state.sorting[name] ?? { title: usualOrder, isReversed: false };
  const value = columns.find((column) => column.title === order)?.value ?? (() => 0);
  const sorted = items.toSorted((first, second) => {
    const [a, b] = [value(first), value(second)];
    const difference = typeof a === "number" ? Number(b) - a : a.localeCompare(String(b), "en", { numeric: true });
    return isReversed ? -difference : difference;
  });
  const titles = columns.map(({ title, value, kind = "", hint = "" }) => {
    const sorting = { ...state.sorting, [name]: { title, isReversed: title === order && !isReversed } };
    const sort = make("button", { className: "bare", name: name + title, onclick: () => update({ sorting }) }, title);
    const ariaSort = title === order ? "other" : null;
    return make("th", { className: kind, title: hint, ariaSort }, value ? sort : title);
  });
  /** @param {Item} item */
  const row = (item) =>
    make("tr", {}, ...columns.map(({ show, kind = "" }) => make("td", { className: kind }, show(item))));
  return make(
    "table",
    {},
    make("thead", {}, make("tr", {}, ...titles)),
    make("tbody", {}, ...sorted.slice(0, most).map(row)),
  );
}

/**
 * @template Item
 * @param {string} title
 * @param {(item: Item) => number} value
 * @param {(value: number) => string} spell
 * @param {string} [hint]
 * @returns {Column<Item>}
 */
export function numbers(title, value, spell, hint) {
  return { title, value, hint, kind: "number", show: (item) => spell(value(item)) };
}
