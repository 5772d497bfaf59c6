// Playback. It never skips a frame: if one is late, the picture waits for it.
import { byId } from "./dom.js";
import { head, present, show } from "./navigation.js";
import { noteFailure } from "./outbox.js";
import { picture, prefetch } from "./pictures.js";
import { placeOf } from "./spans.js";
import { reading, say, state, warn } from "./state.js";

export const SPEEDS = [2, 5, 10, 15, 25, 40], FIRST_SPEED = 10; // frames a second
const FETCH_EVERY = 24, FETCH_AHEAD = 96, DECODE_AHEAD = 4;
const SLACK_MS = 8; // half a screen's refresh, so that a frame goes to the nearest one
const CATCH_UP_MS = 100; // a longer delay is not made up for, or the frames after it would flash by
const nextRefresh = () => new Promise(requestAnimationFrame);
let currentRun = 0;

/** The frames that lie ahead in a direction, nearest first. */
function ahead(direction) {
  const frames = state.flaggedOnly ? reading.flagged : reading.numbers;
  return direction > 0 ? frames.slice(placeOf(frames, state.shown + 1)) : frames.slice(0, placeOf(frames, state.shown)).reverse();
}

export async function pause(message = "") {
  await show(state.shown, { message });
}

export async function play(direction) {
  const frames = ahead(direction), decoding = [];
  const run = currentRun += 1, isOn = () => run === currentRun && state.playing === direction;
  head();
  Object.assign(state, { playing: direction, overlay: false });
  say("");
  let due = 0;
  try {
    for (let place = 0; place < frames.length; place += 1) {
      if (place % FETCH_EVERY === 0) prefetch(frames.slice(place, place + FETCH_AHEAD));
      for (const frame of frames.slice(place + decoding.length, place + DECODE_AHEAD)) {
        decoding.push(picture(frame));
        decoding.at(-1).catch(() => {}); // a failure is met in its turn, below
      }
      const image = await decoding.shift();
      do await nextRefresh(); while (isOn() && performance.now() < due - SLACK_MS);
      if (!isOn()) return;
      present(frames[place], image);
      if (performance.now() > due + CATCH_UP_MS) due = performance.now();
      due += 1000 / byId("speed").value;
    }
    await pause(`There is no ${state.flaggedOnly ? "flagged " : ""}frame ${direction > 0 ? "after" : "before"} this one.`);
  } catch (failure) {
    if (!isOn()) return;
    head();
    noteFailure(failure);
    warn(`Playback stopped. ${failure.message}`);
  }
}

export const togglePlay = (direction) => (state.playing === direction ? pause() : play(direction));
