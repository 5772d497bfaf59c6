// All the text that follows from the state: where the reader is, what an answer would do, and what is unsaved.
import { commonLabels, findingOnView } from "./answering.js";
import { button, byId, counted, element, number, update } from "./dom.js";
import { isDone } from "./navigation.js";
import { hasConflict, resolveConflicts, trouble } from "./outbox.js";
import { isAsked, isLesion, onChange, reading, selected, spelledOut, state } from "./state.js";
import { labelsOf, noteOf, saved, unsaved } from "./work.js";

const EMPTY = {
  discordant: "No frame is discordant yet. One appears here once every blind reader has answered it.",
  findings: "The model flagged no frame. That does not show that the exam is normal. Choose In order to read it.",
};
const percent = (share) => `${Math.round(100 * share)}%`;

function clock(seconds) {
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${two(seconds / 60 % 60)}:${two(seconds % 60)}`;
}

let tally = {};
function count() {
  const { queue, queueName } = state;
  if (tally.queue !== queue || tally.revision !== saved.revision) tally = { queue, revision: saved.revision, done: queue.filter(isDone).length };
  return `${number(tally.done)} of ${number(queue.length)} ${queueName === "findings" ? "decided" : "answered"}`;
}

function title(frames) {
  const { shown, anchor, details: { time_s: seconds } } = state;
  if (shown === null) return "";
  if (anchor !== null) return `Frames ${frames[0]} to ${frames.at(-1)}`;
  const finding = state.wholeFinding && findingOnView();
  if (finding) return `Finding ${finding.rank}: ${finding.title}`;
  return `Frame ${shown}${typeof seconds === "number" ? ` · ${clock(seconds)}` : ""}`;
}

/** What the next answer would go to and replace, and whether that calls for attention. */
function target(frames) {
  const own = frames.filter(isAsked), replaced = own.filter((frame) => labelsOf(frame).length).length;
  if (state.shown === null) return ["", false];
  if (saved.conclusion) return ["Finished. Reopen to change anything.", false];
  if (!own.length) return ["A neighbour, not yours to answer", true];
  if (frames.length > 1) {
    const reach = own.length < frames.length ? `${number(own.length)} of yours` : counted(own.length, "frame");
    return [replaced ? `${reach}: replaces ${counted(replaced, "answer")}` : `An answer goes to ${reach}`, replaced > 0];
  }
  if (saved.masks.has(state.shown) && !labelsOf(state.shown).some(isLesion)) return ["This mask needs a lesion class", true];
  return [replaced ? `Answered: ${spelledOut(commonLabels(own))}` : "No answer yet", false];
}

function verdict({ frames, label }) {
  if (!frames.every((frame) => saved.answers.has(frame))) return "Not decided";
  const labels = String(commonLabels(frames));
  return { [label]: "Accepted", [reading.normal]: "Rejected" }[labels] ?? "Corrected";
}

/** Each line is a name, a text and a note. */
function evidence() {
  const { opinions = [], settled_by: colleague, probabilities = {} } = state.details, finding = findingOnView();
  const lines = opinions.map(({ reader, labels, note }) => [reader, spelledOut(labels), note]);
  if (colleague) lines.push([`Settled by ${colleague.reader}`, spelledOut(colleague.labels), colleague.note]);
  if (state.waiting) lines.push(["Waiting", `${counted(state.waiting, "frame")}, for ${state.awaited.join(", ")}`, ""]);
  if (finding) {
    const { rank, frames, probability } = finding, reach = `${counted(frames.length, "frame")}, from ${frames[0]} to ${frames.at(-1)}`;
    lines.push([`Finding ${rank}`, `${finding.title}, ${percent(probability)}`, `${reach}. ${verdict(finding)}.`]);
  }
  const others = Object.entries(probabilities).filter(([label]) => !reading.titles.has(label));
  if (others.length) lines.push(["Model", others.map(([label, share]) => `${label} ${percent(share)}`).join(", "), ""]);
  return lines;
}

function legend({ meaning, stops }) {
  const ramp = element("div", { className: "ramp" }, element("span", {}, "0"), element("span", {}, "1"));
  const colours = stops.map(({ colour, opacity }) => colour + Math.round(255 * opacity).toString(16).padStart(2, "0"));
  ramp.style.backgroundImage = `linear-gradient(to right, ${colours})`;
  return [ramp, element("small", {}, meaning)];
}

let evidenceShown;
function drawEvidence() {
  const lines = evidence(), text = JSON.stringify([lines, state.overlay]);
  if (text === evidenceShown) return;
  evidenceShown = text;
  const paragraphs = lines.map(([name, what, note]) => element("p", {}, element("b", {}, name), what, element("small", {}, note)));
  byId("evidence").replaceChildren(...paragraphs, ...(state.overlay ? legend(reading.model.legend) : []));
}

function troubleText() {
  const waiting = unsaved.length ? `Not saved: ${counted(unsaved.length, "change")}. ` : "";
  if (trouble.closed) return waiting + trouble.closed;
  if (hasConflict()) return `${waiting}The same thing has been changed in another tab, or by someone else.`;
  return trouble.offline && `${waiting}${trouble.offline} Keep this page open: it tries again by itself.`;
}

function drawSaving(conflictButtons) {
  const problem = troubleText(), isStuck = Boolean(problem) && unsaved.length > 0;
  const textContent = (isStuck && "NOT SAVED") || (unsaved.length ? "Saving…" : "All saved");
  update(byId("saving"), { textContent, className: isStuck ? "warning" : "" });
  update(byId("trouble"), { hidden: !problem });
  update(byId("trouble").firstChild, { textContent: problem });
  for (const made of conflictButtons) update(made, { hidden: !hasConflict() });
  if (hasConflict()) document.querySelector("dialog[open]")?.close(); // it would cover the choice
}

export function setUpCaptions() {
  update(byId("exam"), { textContent: reading.exam });
  update(byId("reader"), { textContent: `${reading.reader} · ${reading.mode}` });
  update(byId("notices"), { hidden: !reading.notices.length, textContent: reading.notices.join(" ") });
  const conflictButtons = [button(() => resolveConflicts(false), "Keep the other"), button(() => resolveConflicts(true), "Save mine instead")];
  byId("trouble").append(...conflictButtons);
  onChange(() => {
    const { shown } = state, frames = selected(), [effect, needsCare] = target(frames);
    update(byId("count"), { textContent: count() });
    update(byId("title"), { textContent: title(frames) });
    update(byId("target"), { textContent: effect, className: needsCare ? "warning" : "" });
    update(byId("status"), { textContent: state.status, className: state.isWarning ? "warning" : "" });
    update(byId("note"), { value: noteOf(shown), placeholder: `Note on frame ${shown ?? ""} (N)`, disabled: shown === null || Boolean(saved.conclusion) });
    update(byId("picture"), { hidden: shown === null });
    update(byId("empty"), { hidden: shown !== null || state.queue.length > 0, textContent: EMPTY[state.queueName] ?? "" });
    drawEvidence();
    drawSaving(conflictButtons);
  });
}
