// The neighbours on either side, or a finding's own frames, as small pictures.
import { findingOnView } from "./answering.js";
import { button, byId, clamp, element, update } from "./dom.js";
import { look } from "./navigation.js";
import { picture, prefetch } from "./pictures.js";
import { onChange, reading, rowOf, selected, state } from "./state.js";
import { labelsOf } from "./work.js";

const SIDE = 96;
const DELAY_MS = 120; // a reader who is moving fast gets the next frame first
const cells = [];
let timer;

/** A frame for each cell, or undefined. */
function framesInStrip() {
  const { context, numbers } = reading, width = 2 * context + 1;
  const own = state.wholeFinding && state.anchor === null && findingOnView()?.frames;
  if (own && own.at(-1) - own[0] > context) {
    const start = clamp(own.indexOf(state.shown) - context, 0, Math.max(0, own.length - width));
    return own.slice(start, start + width);
  }
  const home = rowOf(state.queue[state.position]), row = rowOf(state.shown);
  const centre = Math.abs(row - home) <= context ? home : row;
  return Array.from({ length: width }, (_, place) => numbers[centre + place - context]);
}

function fill() {
  const empty = cells.filter((cell) => cell.frame !== undefined && cell.drawn !== cell.frame);
  prefetch(empty.map((cell) => cell.frame));
  for (const cell of empty) {
    const { frame } = cell;
    picture(frame).then((image) => {
      if (cell.frame === frame) {
        cell.pen.drawImage(image, 0, 0, SIDE, SIDE);
        cell.drawn = frame;
      }
      image.close();
    }, () => {}); // the frame on view reports a lost server
  }
}

function drawStrip() {
  const frames = state.shown === null || state.playing ? [] : framesInStrip();
  const chosen = new Set(frames.length ? selected() : []);
  let hasMoved = false;
  cells.forEach((cell, place) => {
    const frame = frames[place], labels = labelsOf(frame);
    const marks = { "absent": frame === undefined, "shown": frame === state.shown, "in-range": chosen.has(frame), "answered": labels.length };
    update(cell.made, { className: Object.keys(marks).filter((name) => marks[name]).join(" ") });
    update(cell.caption, { textContent: labels.join("+").replace("inconclusive", "?") || String(frame ?? "") });
    if (cell.frame === frame) return;
    Object.assign(cell, { frame, drawn: undefined });
    cell.pen.clearRect(0, 0, SIDE, SIDE);
    hasMoved = true;
  });
  if (!hasMoved) return;
  clearTimeout(timer);
  timer = setTimeout(fill, DELAY_MS);
}

export function setUpStrip() {
  for (let place = 0; place <= 2 * reading.context; place += 1) {
    const canvas = element("canvas", { width: SIDE, height: SIDE });
    const cell = { pen: canvas.getContext("2d"), caption: element("span") };
    cell.made = button(({ shiftKey }) => look(cell.frame, shiftKey), canvas, cell.caption);
    cell.made.tabIndex = -1;
    cells.push(cell);
    byId("context").append(cell.made);
  }
  onChange(drawStrip);
}
