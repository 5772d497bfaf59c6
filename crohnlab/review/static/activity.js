// Tells the server where the reader is, what they have seen, and for how long they have been at work.
import { request, token } from "./network.js";
import { catchUp, noteFailure, trouble } from "./outbox.js";
import { framesOf, spansOf } from "./spans.js";
import { changed, onChange, reading, state } from "./state.js";

const TICK_MS = 250, HEARTBEAT_MS = 3000;
const IDLE_MS = 30_000; // this long after the last input, the clock stops

export const seen = new Set();
const unsent = new Set(), visit = token();
let activeMs = 0, lastTick = performance.now(), lastInput = performance.now();

export function markSeen(frame) {
  if (document.hidden || seen.has(frame)) return;
  seen.add(frame);
  unsent.add(frame);
}

function tick() {
  const now = performance.now();
  if (state.playing) lastInput = now;
  const isActive = !document.hidden && document.hasFocus() && now - lastInput < IDLE_MS && !trouble.offline;
  if (isActive) activeMs += Math.min(now - lastTick, IDLE_MS); // the computer may have slept
  lastTick = now;
}

const place = () => ({ queue: state.queueName, frame: state.queue[state.position] ?? 0 });

/** Where reading stopped. This tab's own record is the later, since a reload can outrun the last heartbeat. */
export const lastPlace = () => JSON.parse(sessionStorage.getItem(location.pathname + reading.address)) ?? reading.activity;

/** Gives whether the server has it. */
export async function heartbeat(keepalive = false) {
  if (trouble.closed || !state.queueName) return false;
  tick();
  const frames = [...unsent].sort((a, b) => a - b);
  const content = { visit, seconds: activeMs / 1000, seen: spansOf(frames), ...place() };
  try {
    const { revision } = await request(`${reading.address}heartbeat`, { content, keepalive });
    for (const frame of frames) unsent.delete(frame);
    trouble.offline = "";
    catchUp(revision);
    changed();
    return true;
  } catch (failure) {
    noteFailure(failure);
    return false;
  }
}

/** `alsoOnBeat` runs after each heartbeat that gets through. */
export function watchActivity(alsoOnBeat) {
  for (const frame of framesOf(reading.activity.seen)) seen.add(frame);
  for (const name of ["keydown", "pointerdown", "pointermove", "wheel"]) {
    addEventListener(name, () => { lastInput = performance.now(); }, { capture: true, passive: true });
  }
  onChange(() => state.queueName && !state.playing && sessionStorage.setItem(location.pathname + reading.address, JSON.stringify(place())));
  setInterval(tick, TICK_MS);
  const beat = async () => {
    if (!document.hidden && await heartbeat()) await alsoOnBeat().catch(noteFailure);
    setTimeout(beat, HEARTBEAT_MS);
  };
  setTimeout(beat, HEARTBEAT_MS);
  addEventListener("focus", () => heartbeat());
  addEventListener("pagehide", () => heartbeat(true));
}
