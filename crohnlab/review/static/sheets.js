// The small dialogs: the reader's own lesions and notes, finishing an exam, and the keys.
import { heartbeat, seen } from "./activity.js";
import { button, byId, counted, element, number } from "./dom.js";
import { goTo, stay } from "./navigation.js";
import { request } from "./network.js";
import { submit, trouble } from "./outbox.js";
import { isLesion, reading, say, warn } from "./state.js";
import { saved } from "./work.js";

const OTHER_KEYS = {
  "1 to 9": "Answer, and go on to the next without an answer",
  "← →": "Previous, next",
  "Space, Enter": "Next without an answer",
  "↑ ↓, wheel": "Look through the neighbours",
  "Shift + ↑ ↓": "Select a range; or Shift + click below",
  "N": "Write a note, which is saved as you type",
  "Esc": "Drop the range, and go back to your frame",
};
const sheet = byId("sheet");
const heading = (text) => element("h2", {}, text);
const paragraph = (...parts) => element("p", {}, ...parts);
const caution = (text) => element("p", { className: "warning" }, text);

function open(...parts) {
  stay();
  sheet.lastChild.replaceChildren(...parts);
  sheet.showModal();
}

function list(title, items) {
  const jump = (frame) => () => { sheet.close(); goTo(frame); };
  const lines = items.map(([frame, where, what]) => element("li", {}, button(jump(frame), where), what));
  return [heading(title), lines.length ? element("ul", {}, ...lines) : paragraph("None yet.")];
}

const byFrame = (entries) => entries.sort(([a], [b]) => a - b).map(([frame, text]) => [frame, `Frame ${frame}`, text]);

export async function showLists() {
  const lesions = await request(`${reading.address}lesions`).catch((failure) => warn(failure.message));
  if (!lesions) return;
  const bare = [...saved.masks.keys()].filter((frame) => !saved.answers.get(frame)?.some(isLesion));
  open(
    ...list("Lesions", lesions.map(({ first, last, frame, title }) => [frame, first === last ? `Frame ${first}` : `Frames ${first} to ${last}`, title])),
    ...list("Notes", byFrame([...saved.notes])),
    ...list("Landmarks", byFrame(Object.entries(saved.landmarks).map(([name, frame]) => [frame, `First frame of the ${name}`]))),
    ...(bare.length ? list("Masks that need a lesion class", byFrame(bare.map((frame) => [frame, ""]))) : []),
  );
}

async function conclude(conclusion) {
  sheet.close();
  if (!await heartbeat()) { // the last frames seen and the last seconds must count
    warn("Not done: the server does not answer.");
    return;
  }
  const outcome = await submit({ kind: "conclude", conclusion });
  if (outcome && reading.is_paired) {
    trouble.closed = "This reading is finished.";
    location.assign("./?worklist");
  } else if (outcome) say(outcome.message);
}

export function showFinish() {
  const report = element("a", { href: `${reading.address}report`, target: "_blank" }, "Open the report");
  if (saved.conclusion) {
    open(heading("This reading is finished"), paragraph(report), button(() => conclude(null), "Reopen"));
    return;
  }
  const unseen = reading.numbers.length - seen.size;
  const undecided = reading.findings.filter(({ frames }) => !frames.every((frame) => saved.answers.has(frame))).length;
  const hasLesions = [...saved.answers.values()].some((labels) => labels.some(isLesion));
  const cautions = [
    unseen && `You have not seen ${number(unseen)} of the ${number(reading.numbers.length)} frames.`,
    undecided && `You have not decided ${counted(undecided, "finding")}.`,
    ...Object.values(saved.scores).map(({ problem }) => problem && `A score is incomplete. ${problem}`),
    reading.is_paired && "Once it is finished, you cannot open this reading again.",
  ];
  const finish = hasLesions ? button(() => conclude("lesions"), "Finish with these lesions") : button(() => conclude("normal"), "Finish: the exam is normal");
  finish.className = "primary";
  open(heading("Finish this reading"), ...cautions.filter(Boolean).map(caution), paragraph(report), finish);
}

export function showKeys(commands) {
  const keyed = commands.filter(({ key, offered }) => key && offered());
  const text = ({ title, hint }) => [hint, title].find((given) => typeof given === "string") ?? title();
  const pairs = [...Object.entries(OTHER_KEYS), ...keyed.map((command) => [command.key.toUpperCase(), text(command)])];
  open(heading("Keys"), element("dl", {}, ...pairs.flatMap(([key, does]) => [element("dt", {}, key), element("dd", {}, does)])));
}
