// Builds elements. Strings only ever become text, so nothing that a program names can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> & {style?: Partial<CSSStyleDeclaration>}} properties
 * @param {...Child} children
 */
export function make(tag, { style, ...properties } = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  Object.assign(element.style, style);
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/**
 * Replaces an element's children. The focus moves to the new control with the same `name`.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const name = element.contains(document.activeElement) && document.activeElement?.getAttribute("name");
  element.replaceChildren(...present(children));
  const successor = name && element.querySelector(`[name="${CSS.escape(name)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} text @param {() => void} onclick */
export const link = (text, onclick) => make("button", { className: "link", onclick }, text);

/** @param {...Child} children */
export const quiet = (...children) => make("span", { className: "quiet" }, ...children);

/** @param {...Child} children */
export const line = (...children) => make("p", {}, ...children);

/** @param {...Child} children */
export const pane = (...children) => make("div", { className: "pane" }, ...children);

/** @param {string} text */
export const heading = (text) => make("h3", {}, text);

/** @param {string} background */
export const swatch = (background) => make("span", { className: "swatch", style: { background } });

/** @param {{share: number, colour: string, title?: string}[]} parts */
export function bar(parts) {
  const pieces = parts.map(({ share, colour, title = "" }) =>
    make("span", { title, style: { width: `${100 * share}%`, background: colour } }),
  );
  return make("div", { className: "bar" }, ...pieces);
}

/**
 * Buttons of which one is pressed.
 * @template {string} Option
 * @param {readonly Option[]} options
 * @param {Option} chosen
 * @param {(option: Option) => void} choose
 */
export function choice(options, chosen, choose) {
  const buttons = options.map((name) =>
    make("button", { name, ariaPressed: String(name === chosen), onclick: () => choose(name) }, name),
  );
  return make("div", { className: "group" }, ...buttons);
}

/**
 * Follows a drag that has begun with this event.
 * @param {PointerEvent} start
 * @param {(event: PointerEvent) => void} move
 * @param {(hasMoved: boolean) => void} [finish]
 */
export function drag(start, move, finish) {
  const finished = new AbortController();
  const options = { signal: finished.signal };
  let hasMoved = false;
  /** @param {PointerEvent} event */
  const follow = (event) => {
    hasMoved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 3;
    if (hasMoved) move(event);
  };
  const end = () => {
    finished.abort();
    finish?.(hasMoved);
  };
  addEventListener("pointermove", follow, options);
  addEventListener("pointerup", end, options);
  addEventListener("pointercancel", end, options);
}
