// What the mouse does on the rows and on the ruler.

import { drag, find } from "./dom.js";
import { arrowAt } from "./draw/arrows.js";
import { describe, hideTip, hit, showTip } from "./hover.js";
import { rowHeight, scaleRows, scrolled } from "./rows.js";
import { select } from "./selection.js";
import { clamp, state, update } from "./state.js";
import { frame, measure, panBy, timeAt, timeInAPixel, view, zoomBy, zoomTo } from "./zoom.js";

const canvas = find("rows", HTMLCanvasElement);
/** A click this many pixels from a call selects it. */
const REACH = 2;

/** @type {number | undefined} */
let pointerX;

/** Where the keys zoom to: the pointer, or else the selection, or else the middle. */
export function focusTime() {
  const [[from, to], time] = [view(), state.selection?.time];
  if (pointerX !== undefined) return timeAt(pointerX);
  return time !== undefined && time >= from && time <= to ? time : (from + to) / 2;
}

/** @param {MouseEvent} event */
const timeOf = (event) => timeAt(event.clientX - canvas.getBoundingClientRect().left);

/** @param {PointerEvent} start */
function click({ offsetX: x, offsetY: y }) {
  const { picture } = state;
  const [arrow, found] = [picture && state.arrows && arrowAt(picture, x, y), picture && hit(picture, x, y)];
  if (arrow && !found?.call) select(arrow[2], arrow[3]);
  else if (found) select(found.lane, found.time, { depth: found.call?.[3], slack: Math.floor(REACH * timeInAPixel()) });
  else return update({ selection: null });
  update({ tab: "Selection" });
}

/** @param {PointerEvent} start */
function pan(start) {
  const [[from, to], scroll] = [view(), scrolled()];
  /** @param {PointerEvent} event */
  const move = (event) => {
    const shift = (start.clientX - event.clientX) * timeInAPixel();
    canvas.classList.add("dragged");
    zoomTo(from + shift, to + shift, true);
    update({ scroll: Math.max(0, scroll + (start.clientY - event.clientY) / rowHeight()) });
    update({ scroll: scrolled() });
  };
  drag(start, move, (hasMoved) => {
    canvas.classList.remove("dragged");
    if (!hasMoved) click(start);
  });
}

/**
 * With Ctrl or ⌘, it zooms to the range instead.
 * @param {PointerEvent} start
 */
function sweep(start) {
  const [anchor, before] = [timeOf(start), state.measured];
  /** @param {boolean} hasMoved */
  const finish = (hasMoved) => {
    const { measured } = state;
    if (!hasMoved || !measured) return update({ measured: null });
    if (!start.ctrlKey && !start.metaKey) return update({ tab: state.tab === "Messages" ? "Messages" : "Statistics" });
    zoomTo(...measured);
    update({ measured: before });
  };
  drag(start, (event) => measure(anchor, timeOf(event)), finish);
}

/** @param {WheelEvent} event */
function roll(event) {
  event.preventDefault();
  hideTip();
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  const [sideways, down] = [event.deltaX * scale, event.deltaY * scale];
  if (event.altKey) scaleRows(down < 0 ? 1.25 : 0.8, event.offsetY);
  else if (event.shiftKey) update({ scroll: Math.max(0, scrolled() + (down || sideways) / rowHeight()) });
  else if (Math.abs(sideways) > Math.abs(down)) panBy(sideways / state.width);
  // A pinch arrives as small turns with Ctrl.
  else zoomBy(2 ** clamp(-down / (event.ctrlKey ? 60 : 240), -1, 1), timeOf(event));
}

/** @param {MouseEvent} event */
function doubleClick(event) {
  const call = state.picture && hit(state.picture, event.offsetX, event.offsetY)?.call;
  if (call && !event.shiftKey) frame(call[0], call[1]);
  else zoomBy(event.shiftKey ? 0.5 : 2, timeOf(event));
}

export function followPointer() {
  const ruler = find("ruler", HTMLCanvasElement);
  canvas.onpointerdown = (event) => {
    hideTip();
    if (event.button === 2 || event.shiftKey || event.ctrlKey || event.metaKey) sweep(event);
    else pan(event);
  };
  canvas.onpointermove = (event) => {
    pointerX = event.offsetX;
    showTip(event, state.picture && !event.buttons ? describe(state.picture, event.offsetX, event.offsetY) : null);
  };
  canvas.onpointerleave = () => {
    pointerX = undefined;
    hideTip();
  };
  canvas.ondblclick = doubleClick;
  canvas.oncontextmenu = (event) => event.preventDefault();
  ruler.onpointerdown = sweep;
  canvas.onwheel = ruler.onwheel = roll;
}
