// The buttons. Each is made once and only updated, so that none vanishes under a click or loses the focus.
import { commonLabels, toggleClass } from "./answering.js";
import { COMMANDS } from "./commands.js";
import { button, byId, element, update } from "./dom.js";
import { openQueue } from "./navigation.js";
import { FIRST_SPEED, SPEEDS } from "./player.js";
import { changed, isAsked, onChange, reading, selected, state } from "./state.js";
import { saved } from "./work.js";

const QUEUES = {
  "in-order": "In order", "shuffled": "Your order", "discordant": "Discordant frames",
  "findings": "Findings", "worth-labelling": "Worth labelling",
};
const KEYED_CLASSES = 9;
const valueOf = (given) => (typeof given === "function" ? given() : given);
const keyCap = (key) => (key ? [element("kbd", { ariaHidden: "true" }, key.toUpperCase())] : []);

function addCommand({ row, key, title, hint, act, enabled, pressed, once }) {
  const text = element("span");
  const made = button((event) => {
    if (!(once && event.detail > 1)) act(false);
    changed();
  }, ...keyCap(key), text);
  byId(row).append(made);
  onChange(() => {
    update(text, { textContent: valueOf(title) });
    update(made, { disabled: !enabled(), title: valueOf(hint) ?? "", ariaPressed: pressed ? String(pressed()) : null });
  });
}

/** How many readers gave a class, or the model's probability for it. */
function hintFor(label) {
  const votes = state.details.opinions?.filter(({ labels }) => labels.includes(label)).length;
  const share = state.details.probabilities?.[label];
  if (votes) return "●".repeat(votes);
  return share >= 0.005 ? `${Math.round(100 * share)}%` : "";
}

function addClasses() {
  const buttons = reading.classes.map(([label, title], place) => {
    const hint = element("span", { className: "hint", ariaHidden: "true" });
    const onClick = (event) => event.detail <= 1 && toggleClass(label);
    return { label, hint, made: button(onClick, ...keyCap(place < KEYED_CLASSES && `${place + 1}`), title, hint) };
  });
  byId("classes").append(...buttons.map(({ made }) => made));
  byId("classes").classList.toggle("many", buttons.length > 8);
  onChange(() => {
    const frames = selected().filter(isAsked), labels = commonLabels(frames);
    for (const { label, hint, made } of buttons) {
      update(made, { ariaPressed: String(labels.includes(label)), disabled: !frames.length || Boolean(saved.conclusion) });
      update(hint, { textContent: hintFor(label) });
    }
  });
}

function addQueues() {
  for (const name of reading.queues) {
    const made = button(() => openQueue(name, name === "in-order" ? state.shown : undefined), QUEUES[name]);
    byId("queues").append(made);
    onChange(() => update(made, { ariaPressed: String(name === state.queueName) }));
  }
}

export function setUpControls() {
  COMMANDS.filter(({ offered }) => offered()).forEach(addCommand);
  addClasses();
  addQueues();
  const speed = byId("speed");
  speed.append(...SPEEDS.map((value) => element("option", { value, selected: value === FIRST_SPEED }, `${value} a second`)));
  speed.onchange = () => speed.blur();
}
