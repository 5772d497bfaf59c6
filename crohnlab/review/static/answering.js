// Giving answers. A key answers and moves on. A click adds or removes a class, and stays.
import { goTo, head, holdStill, nextUnanswered } from "./navigation.js";
import { submit } from "./outbox.js";
import { pause } from "./player.js";
import { spansOf } from "./spans.js";
import { isAsked, isLesion, reading, say, selected, state, warn } from "./state.js";
import { labelsOf, saved } from "./work.js";

/** The labels that all these frames have, or none if they differ. */
export function commonLabels(frames) {
  const labels = frames.length ? labelsOf(frames[0]) : [], text = String(labels);
  return frames.every((frame) => String(labelsOf(frame)) === text) ? labels : [];
}

/** Whether the frame on the screen is the one that the reader means. If it is not, they are told. */
function isSteady() {
  if (state.playing) pause("Paused, and nothing saved. Answer again if this is the frame.");
  else if (state.heading) warn("That answer was not taken: the next frame was not on the screen yet.");
  else if (saved.conclusion) warn("You have finished this exam. Reopen it to change anything.");
  else return state.shown !== null;
  return false;
}

function answer(frames, labels) {
  const own = frames.filter(isAsked);
  if (own.length) return submit({ kind: "answer", spans: spansOf(own), labels });
  warn("This frame is only a neighbour, and is not yours to answer. Esc goes back to yours.");
  return null;
}

/** After a change that leads to no other frame: lets go of the page, and says what became of the change. */
function stayAfter(outcome, heading) {
  if (state.heading === heading) head();
  say(outcome?.message ?? state.status, !outcome && state.isWarning);
}

/** The page moves on only once the answer is on the disk. */
async function answerAndGoOn(frames, labels) {
  if (state.answeredHere) {
    warn("You have just answered this. To change it, click a class or undo.");
    return;
  }
  const heading = holdStill(), frame = state.shown;
  const outcome = await answer(frames, labels);
  if (outcome && state.shown === frame) Object.assign(state, { answeredHere: true, anchor: null });
  if (state.heading === heading && outcome) await nextUnanswered(state.position, outcome.message);
  else stayAfter(outcome, heading);
}

export async function toggleClass(label) {
  if (!isSteady()) return;
  const frames = selected().filter(isAsked), before = commonLabels(frames);
  const others = before.filter((other) => other !== label);
  const added = isLesion(label) ? [...others.filter(isLesion), label] : [label];
  const outcome = await answer(frames, before.includes(label) ? others : added);
  if (outcome) say(outcome.message);
}

export function pressClass(label, several) {
  if (several) state.several = true;
  if (state.several) toggleClass(label);
  else if (isSteady()) answerAndGoOn(selected(), [label]);
}

export const findingOnView = () => reading.findingOf.get(state.shown);

/** Accepts or rejects the finding on view, for all of its frames. A click stays, as it does for a class. */
export async function decideFinding(accept, byKey) {
  if (!isSteady()) return;
  const { frames, label } = findingOnView(), labels = [accept ? label : reading.normal];
  if (byKey) await answerAndGoOn(frames, labels);
  else {
    const outcome = await answer(frames, labels);
    if (outcome) say(outcome.message);
  }
}

/** "undo" or "redo". It shows the frame that it changed. */
export async function stepHistory(kind) {
  const heading = holdStill();
  const outcome = await submit({ kind });
  if (outcome) state.answeredHere = false;
  if (state.heading === heading && outcome && outcome.frame !== null) await goTo(outcome.frame, outcome.message);
  else stayAfter(outcome, heading);
}

export async function toggleLandmark(name) {
  if (!isSteady()) return;
  const outcome = await submit({ kind: "landmark", name, frame: saved.landmarks[name] === state.shown ? null : state.shown });
  if (outcome) say(outcome.message);
}
