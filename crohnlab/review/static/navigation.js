// Moving between frames. The state changes only once a frame is on the screen: an answer is for what was seen.
import { markSeen } from "./activity.js";
import { byId, clamp, draw } from "./dom.js";
import { PATIENCE_MS, request } from "./network.js";
import { noteFailure } from "./outbox.js";
import { overlay, picture, prefetch } from "./pictures.js";
import { changed, reading, rowOf, say, state, warn } from "./state.js";
import { saved } from "./work.js";

const FRAMES_AHEAD = 3;
const REST_FACTOR = 20; // a long queue is fetched less often, so that the server stays free for answers
const HAS_A_LIST = ["shuffled", "discordant"];
const here = () => ({ frame: state.shown, position: state.position });
const inOrder = () => state.queueName === "in-order";

/** Calls off any move and any playback. Gives the new heading, which tells later whether it still holds. */
export function head(towards = null) {
  Object.assign(state, { heading: towards, playing: 0 });
  return towards;
}
export const holdStill = () => head(here());

/** Keeps this frame on the screen, because the reader has begun to write or paint on it. */
export function stay() {
  if (state.shown === null) return;
  head();
  changed();
}

export function present(frame, image, position = inOrder() ? rowOf(frame) : state.position, details = {}) {
  draw(byId("frame"), image);
  byId("picture").style.setProperty("--aspect", image.width / image.height);
  image.close();
  if (frame !== state.shown) Object.assign(state, { answeredHere: false, several: false });
  Object.assign(state, { shown: frame, position, details });
  byId("frame").dataset.frame = frame;
  markSeen(frame);
  changed();
}

/** Gives whether the frame came on the screen. `message` replaces the status, which was about the last frame. */
export async function show(frame, { position = inOrder() ? rowOf(frame) : state.position, message = "" } = {}) {
  const heading = head({ frame, position });
  changed();
  try {
    const [image, details] = await Promise.all([
      state.overlay ? overlay(frame) : picture(frame),
      request(`${reading.address}frames/${frame}`, { patience: PATIENCE_MS }),
    ]);
    if (state.heading !== heading) return false;
    Object.assign(state, { heading: null, status: message, isWarning: false });
    present(frame, image, position, details);
    prefetch(state.queue.slice(position + 1, position + 1 + FRAMES_AHEAD));
    return true;
  } catch (failure) {
    if (state.heading === heading) head();
    noteFailure(failure);
    warn(`${message} Frame ${frame} did not load. ${failure.message}`);
    return false;
  }
}

function moveTo(position, message) {
  if (!state.queue.length) return false;
  if (!inOrder()) state.anchor = null; // or the range would span frames that were never shown
  return show(state.queue[position], { position, message });
}

export function step(by) {
  const { position } = state.heading ?? state;
  return moveTo(clamp(position + by, 0, state.queue.length - 1));
}

/** Shows any frame, and keeps the place in the queue. With `extend`, a range reaches to it. */
export function look(frame, extend = false) {
  if (extend) state.anchor ??= state.shown;
  return show(reading.numbers[rowOf(frame)]);
}

export function lookBy(by, extend) {
  const row = rowOf(state.heading?.frame ?? state.shown) + by;
  return look(reading.numbers[clamp(row, 0, reading.numbers.length - 1)], extend);
}

/** Goes to a frame through the queue, if the queue has it or its finding. */
export function goTo(frame, message) {
  const own = state.queueName === "findings" ? reading.findingOf.get(frame)?.frame : frame;
  const position = state.queue.indexOf(own);
  state.anchor = null;
  return show(frame, { position: position < 0 ? undefined : position, message });
}

export function isDone(frame) {
  const frames = state.queueName === "findings" ? reading.findingOf.get(frame).frames : [frame];
  return frames.every((one) => saved.answers.has(one));
}

/** Goes on to the first item without an answer from this position, so that typing on overwrites nothing. */
export function nextUnanswered(from, message = "") {
  const { queue } = state;
  let position = queue.findIndex((frame, place) => place >= from && !isDone(frame));
  if (position < 0) position = queue.findIndex((frame) => !isDone(frame));
  if (position >= 0) return moveTo(position, message);
  head();
  const rest = state.waiting ? "More may follow once the blind readers are done." : "Thank you.";
  say(`${message} Everything in this list has an answer. ${rest}`.trim());
  return false;
}

async function loadQueue(name) {
  return name === "in-order" ? { frames: reading.numbers } : request(`${reading.address}queues/${name}`);
}

function adopt(name, { frames, waiting = 0, awaited = [] }, position) {
  const asked = HAS_A_LIST.includes(name) ? new Set(frames) : null;
  Object.assign(state, { queueName: name, queue: frames, asked, waiting, awaited, position: Math.max(0, position) });
}

/** Opens a queue at `frame` if it has it, and otherwise at its first item without an answer. */
export async function openQueue(name, frame) {
  const heading = holdStill();
  const queue = await loadQueue(name).catch((failure) => warn(failure.message));
  if (state.heading !== heading) return;
  head();
  if (queue) {
    adopt(name, queue, queue.frames.indexOf(frame));
    Object.assign(state, { anchor: null, wholeFinding: name === "findings" });
    const start = queue.frames.includes(frame) ? state.position : queue.frames.findIndex((one) => !isDone(one));
    if (queue.frames.length) await moveTo(Math.max(0, start));
    else state.shown = null;
  }
  changed();
}

let nextRefresh = 0;
/** The panel's queue grows while the blind readers work. The frame on view stays. */
export async function refreshPanelQueue() {
  const start = performance.now();
  if (start < nextRefresh) return;
  const queue = await loadQueue("discordant");
  nextRefresh = start + REST_FACTOR * (performance.now() - start);
  if (state.heading) return;
  adopt("discordant", queue, queue.frames.indexOf(state.queue[state.position]));
  if (state.shown === null) await moveTo(0);
  changed();
}
