// The keyboard, the wheel and the two text boxes.
import { pressClass } from "./answering.js";
import { isPainting } from "./brush.js";
import { COMMANDS, goOn } from "./commands.js";
import { byId } from "./dom.js";
import { goTo, lookBy, stay, step } from "./navigation.js";
import { submit } from "./outbox.js";
import { pause } from "./player.js";
import { changed, reading, rowOf, state, warn } from "./state.js";
import { zoomBy } from "./zoom.js";

const isTyping = () => document.activeElement instanceof HTMLInputElement;

/**
 * The top row counts by position, since AZERTY needs Shift for its digits and others do not.
 * The keypad counts only when it types a digit, since without Num Lock its keys are arrows.
 */
function digitOf({ code, key }) {
  return Number(code.match(/^Digit(\d)$/)?.[1] ?? key.match(/^\d$/)?.[0]);
}

/** By what the key types, whatever Caps Lock says; and by position on a keyboard with no Latin letters. */
function letterOf({ code, key }) {
  return (/^[^\0-\u024f]$/.test(key) ? code.replace(/^Key/, "") : key).toLowerCase();
}

function escape() {
  if (state.playing) return pause();
  Object.assign(state, { anchor: null, several: false });
  return step(0);
}

const MOVES = {
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  ArrowDown: (event) => lookBy(1, event.shiftKey),
  ArrowUp: (event) => lookBy(-1, event.shiftKey),
};
const spaceOrEnter = () => (state.playing ? pause() : goOn());
const OTHER_KEYS = {
  " ": spaceOrEnter, "enter": spaceOrEnter, escape,
  "n": () => byId("note").focus(), "+": () => zoomBy(1), "-": () => zoomBy(-1),
};

function actionFor(event) {
  let letter = letterOf(event);
  if (event.ctrlKey || event.metaKey) {
    if (letter !== "z" && letter !== "y") return undefined;
    if (event.shiftKey) letter = "y";
  } else if (!Number.isNaN(digitOf(event))) {
    const label = reading.classes[digitOf(event) - 1]?.[0];
    return label && (() => pressClass(label, event.shiftKey && !/^\d$/.test(event.key)));
  }
  const command = COMMANDS.find(({ key, offered }) => key === letter && offered());
  if (command) return () => command.enabled() && command.act(true);
  return state.shown === null ? undefined : OTHER_KEYS[letter];
}

function onKey(event) {
  if (document.querySelector("dialog[open]") || event.altKey || event.isComposing || isTyping() || isPainting()) return;
  if (event.target instanceof HTMLSelectElement) return;
  if (event.target.closest("button, a") && [" ", "Enter"].includes(event.key)) return; // these press it
  const move = state.shown !== null && MOVES[event.key], action = move || actionFor(event);
  if (!action) return;
  event.preventDefault();
  // A held arrow moves as fast as frames arrive, and any other held key acts once.
  if (!event.repeat || (move && !state.heading)) action(event);
  changed();
}

function onWheel(event) {
  event.preventDefault();
  if (!event.deltaY || state.shown === null || isPainting()) return;
  if (event.ctrlKey) zoomBy(-Math.sign(event.deltaY));
  else if (!state.heading && !isTyping()) lookBy(Math.sign(event.deltaY), false);
}

function setUpNote() {
  const note = byId("note");
  note.onfocus = stay;
  note.oninput = () => submit({ kind: "note", frame: state.shown, text: note.value }, `note ${state.shown}`);
  note.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.stopPropagation();
    note.blur();
    if (event.key === "Enter" && state.answeredHere) goOn();
  };
}

function setUpGoTo() {
  const box = byId("goto");
  box.onkeydown = (event) => {
    if (!["Enter", "Escape"].includes(event.key)) return;
    event.stopPropagation();
    const typed = box.value.replace(/[\s,]/g, "");
    box.value = "";
    box.blur();
    if (event.key === "Escape" || !typed) return;
    if (!/^\d+$/.test(typed)) warn(`"${typed}" is not a frame's number.`);
    else {
      const { anchor } = state; // a range that has been begun reaches to the frame typed
      goTo(reading.numbers[rowOf(Number(typed))]);
      state.anchor = anchor;
    }
  };
}

export function listen() {
  document.onkeydown = onKey;
  byId("stage").addEventListener("wheel", onWheel, { passive: false });
  setUpNote();
  setUpGoTo();
}
