// The only way to save. Changes go one at a time and in order, and wait here until the server has them.
import { PATIENCE_MS, request, token } from "./network.js";
import { changed, reading, warn } from "./state.js";
import { absorb, rememberMask, replacedBy, saved, unsaved } from "./work.js";

const RETRY_MS = 1000;
const TIED_TO_THE_MOMENT = ["undo", "redo", "conclude"]; // these mean something else once the work has changed

/** Why nothing can be saved now. A closed link is final, and the others pass. */
export const trouble = { offline: "", closed: "" };
let isSending = false, isBehind = false;

/** Gives what the change did, or null if it was not saved. One with the same `key` as the last takes its place. */
export function submit(change, key) {
  return new Promise((settle) => {
    const last = unsaved.at(-1);
    if (key && last?.key === key && !last.wasSent) last.change = change;
    else unsaved.push({ change, key, token: token(), settle });
    changed();
    send();
  });
}

/** Fetches what another tab, or another member of the panel, has saved. */
export function catchUp(revision) {
  if (revision <= saved.revision || isSending) return;
  isBehind = true;
  send();
}

export function noteFailure({ reason, message }) {
  if (reason === "offline") trouble.offline = message;
  if (reason === "link" || reason === "closed") trouble.closed = message;
  changed();
}

export const hasConflict = () => unsaved.some((item) => item.inConflict);

export function resolveConflicts(keepMine) {
  for (const item of unsaved.filter(({ inConflict }) => inConflict)) {
    if (keepMine) item.inConflict = false;
    else drop(item, null);
  }
  changed();
  send();
}

function drop(item, outcome) {
  unsaved.splice(unsaved.indexOf(item), 1);
  item.settle(outcome);
}

async function refresh() {
  const work = await request(`${reading.address}work`, { patience: PATIENCE_MS });
  const before = new Map(unsaved.map((item) => [item, replacedBy(item.change)]));
  absorb(work);
  isBehind = false;
  for (const [item, replaced] of before) {
    if (replaced === replacedBy(item.change)) continue;
    if (TIED_TO_THE_MOMENT.includes(item.change.kind)) {
      drop(item, null);
      warn("Not done: this reading had changed in another tab. The page is now up to date.");
    } else item.inConflict = true;
  }
}

async function post(item) {
  item.wasSent = true;
  const content = { token: item.token, revision: saved.revision, change: item.change };
  try {
    const { outcome, work } = await request(`${reading.address}changes`, { content, patience: PATIENCE_MS });
    absorb(work);
    if (item.change.kind === "mask") rememberMask(item.change);
    drop(item, outcome);
  } catch (failure) {
    if (failure.reason === "out of date") isBehind = true;
    else if (failure.reason !== "refused") throw failure;
    else {
      drop(item, null);
      warn(`Not saved. ${failure.message}`);
    }
  }
}

async function send() {
  if (isSending) return;
  isSending = true;
  while (!trouble.closed && (isBehind || (unsaved.length && !hasConflict()))) {
    try {
      await (isBehind ? refresh() : post(unsaved[0]));
      trouble.offline = "";
    } catch (failure) {
      noteFailure(failure);
      await new Promise((wake) => { setTimeout(wake, RETRY_MS); });
    }
    changed();
  }
  isSending = false;
}
