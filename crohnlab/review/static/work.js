// The reader's work: what the server has saved, with the changes that still wait laid over it.
import { framesOf } from "./spans.js";

export const saved = { answers: new Map(), notes: new Map(), masks: new Map(), revision: -1 };

/** The changes that the server has not confirmed, oldest first. outbox.js sends them. */
export const unsaved = [];

/** Takes in the server's account of a span of frames, and of all that is not kept by frame. */
export function absorb({ span: [first, last], answers, notes, masks, ...rest }) {
  for (const map of [saved.answers, saved.notes, saved.masks]) {
    if (first === last) map.delete(first);
    else for (const frame of map.keys()) if (first <= frame && frame <= last) map.delete(frame);
  }
  for (const run of answers) for (const frame of framesOf([run])) saved.answers.set(frame, run[2]);
  for (const [frame, text] of Object.entries(notes)) saved.notes.set(Number(frame), text);
  for (const [frame, version] of Object.entries(masks)) saved.masks.set(Number(frame), version);
  Object.assign(saved, rest);
}

/** What a change would replace, as text, to tell whether another tab has altered it. */
export function replacedBy(change) {
  const part = {
    answer: () => framesOf(change.spans).map((frame) => saved.answers.get(frame)),
    note: () => saved.notes.get(change.frame),
    mask: () => saved.masks.get(change.frame),
    landmark: () => saved.landmarks[change.name],
    score: () => saved.scores[change.name]?.descriptors,
  }[change.kind];
  return JSON.stringify(part ? part() : saved.revision);
}

export const waitingChange = (kind, matches) => unsaved.findLast(({ change }) => change.kind === kind && matches(change))?.change;

export function labelsOf(frame) {
  const waiting = waitingChange("answer", ({ spans }) => spans.some(([first, last]) => first <= frame && frame <= last));
  return waiting?.labels ?? saved.answers.get(frame) ?? [];
}

export const noteOf = (frame) => waitingChange("note", (change) => change.frame === frame)?.text ?? saved.notes.get(frame) ?? "";

export function descriptorsOf(name) {
  const waiting = waitingChange("score", (change) => change.name === name);
  return waiting ? waiting.descriptors : saved.scores[name]?.descriptors ?? null;
}

let lastMask = {};
/** Keeps the mask that has just been saved, so that the next stroke need not wait for it to come back. */
export function rememberMask({ frame, png }) { lastMask = { frame, png, version: saved.masks.get(frame) }; }

/** The address of a frame's mask, or "" if it has none. */
export function maskOf(frame, readingAddress) {
  const version = saved.masks.get(frame);
  const isRemembered = lastMask.frame === frame && lastMask.version === version;
  const png = waitingChange("mask", (change) => change.frame === frame)?.png ?? (isRemembered && lastMask.png);
  if (png) return `data:image/png;base64,${png}`;
  return version === undefined ? "" : `${readingAddress}masks/${frame}?version=${version}`;
}
