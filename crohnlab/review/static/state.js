// What the workstation knows. Whoever changes it calls `changed`, and the page is drawn from it.
import { framesOf, placeOf } from "./spans.js";

/** What stays the same during a reading: the server's view of it, and what follows from that. */
export const reading = {};

export const state = {
  queueName: "", queue: [], position: 0,
  asked: null, // the frames that this reader may answer, or null for all
  waiting: 0, awaited: [], // for the panel: frames that are not ready, and whom they wait for
  shown: null, details: {},
  heading: null, // where the page is going; until it is there, no answer is taken
  answeredHere: false, // a key has answered this frame, so another must not overwrite it
  anchor: null, // the other end of a range
  several: false, wholeFinding: false, overlay: false,
  playing: 0, flaggedOnly: false, // `playing` is the direction
  status: "", isWarning: false,
};

export function begin(address, view) {
  const findings = (view.model?.findings ?? []).map((finding, place) => ({ ...finding, rank: place + 1, frames: framesOf(finding.spans) }));
  const findingOf = new Map(findings.flatMap((finding) => finding.frames.map((frame) => [frame, finding])));
  Object.assign(reading, view, {
    address, findings, findingOf,
    numbers: framesOf(view.frames),
    flagged: [...findingOf.keys()].sort((a, b) => a - b),
    titles: new Map(view.classes),
    normal: view.classes[0][0],
  });
}

export const rowOf = (frame) => Math.min(placeOf(reading.numbers, frame), reading.numbers.length - 1);
export const isAsked = (frame) => !state.asked || state.asked.has(frame);
export const isLesion = (label) => label !== reading.normal && label !== "inconclusive";
export const spelledOut = (labels) => labels.map((label) => reading.titles.get(label)).join(" + ");

/** The range, or the whole finding, or else the frame on view. */
export function selected() {
  const { anchor, shown } = state;
  if (shown === null) return [];
  if (anchor !== null) return reading.numbers.slice(rowOf(Math.min(anchor, shown)), rowOf(Math.max(anchor, shown)) + 1);
  return (state.wholeFinding && reading.findingOf.get(shown)?.frames) || [shown];
}

const painters = [];
export const onChange = (painter) => painters.push(painter);
export function changed() { for (const paint of painters) paint(); }

export function say(status, isWarning = false) {
  Object.assign(state, { status, isWarning });
  changed();
}
export const warn = (status) => say(status, true);
