// The forms of the Lewis score and CECDAI. A form is saved as it stands, and has a total only while it is complete.
import { button, byId, element, update } from "./dom.js";
import { submit, trouble } from "./outbox.js";
import { onChange, reading } from "./state.js";
import { descriptorsOf, saved, waitingChange } from "./work.js";

const TITLES = { lewis: "Lewis score", cecdai: "CECDAI" };
const CECDAI = {
  inflammation: ["none", "mild oedema or hyperaemia", "severe", "ulcer under 5 mm", "ulcer of 5 to 20 mm", "ulcer over 20 mm"],
  extent: ["none", "focal", "patchy", "diffuse"],
  stricture: ["none", "single, passed", "multiple, passed", "obstructing"],
};

export const scoresAreIncomplete = () => Object.values(saved.scores).some(({ problem }) => problem);

/** Each row is a title, the path to its values among the descriptors, and its menus' [value, text] pairs. */
function lewisRows() {
  const menus = (item) => Object.entries(reading.lewis[item]).map(([name, weights]) => [name, [
    ["", "none"],
    ...Object.entries(weights).map(([word, weight]) => [word, `${{ true: "yes", false: "no" }[word] ?? word} (${weight})`]),
  ]]);
  const tertiles = [0, 1, 2].flatMap((place) => ["villi", "ulcers"].map((item) => [`Tertile ${place + 1} ${item}`, ["tertiles", place, item], menus(item)]));
  return [...tertiles, ["Stenosis", ["stenosis"], menus("stenosis")]];
}

function cecdaiRows() {
  const menus = Object.entries(CECDAI).map(([name, texts]) => [name, texts.map((text, grade) => [`${grade}`, `${grade}: ${text}`])]);
  return ["Proximal", "Distal"].map((half) => [half, [half.toLowerCase()], menus]);
}

function resultText(name) {
  const { result, problem } = saved.scores[name] ?? {};
  if (waitingChange("score", (change) => change.name === name)) return trouble.offline || trouble.closed ? "NOT SAVED" : "saving…";
  if (problem) return `incomplete, so no total\n${problem}`;
  if (!result) return "not scored";
  return [`${result.total}${result.category ? `, ${result.category}` : ""} (saved)`, ...result.arithmetic].join("\n");
}

function setUpForm(name, rows, blank) {
  const fields = [], save = (descriptors) => submit({ kind: "score", name, descriptors }, name);
  /** A form that has been emptied is no score. Only its button records a 0. */
  function saveForm() {
    const descriptors = blank(), filled = fields.filter(({ menu }) => menu.selectedIndex > 0);
    for (const { path, key, menu } of filled) path.reduce((part, next) => part[next] ??= {}, descriptors)[key] = menu.value;
    save(filled.length ? descriptors : null);
  }
  for (const [title, path, menus] of rows) {
    const labels = menus.map(([key, choices]) => {
      const options = choices.map(([value, text]) => element("option", { value }, text));
      const menu = element("select", { ariaLabel: `${title} ${key}`, onchange: saveForm }, ...options);
      fields.push({ path, key, menu });
      return element("label", {}, key, menu);
    });
    byId(name).append(element("fieldset", {}, element("span", {}, title), ...labels));
  }
  const zero = button(() => save(blank()), "Nothing found: record 0"), withdraw = button(() => save(null), "Withdraw");
  byId(name).append(element("fieldset", {}, element("span"), zero, withdraw));
  onChange(() => {
    const descriptors = descriptorsOf(name), disabled = Boolean(saved.conclusion);
    for (const { path, key, menu } of fields) {
      const value = path.reduce((part, next) => part?.[next], descriptors)?.[key];
      update(menu, { value: String(value ?? menu.options[0].value), disabled });
    }
    update(zero, { disabled: disabled || descriptors !== null });
    update(withdraw, { disabled: disabled || descriptors === null });
    update(byId(`${name}-result`), { textContent: `${TITLES[name]}: ${resultText(name)}`, className: saved.scores[name]?.problem ? "warning" : "" });
  });
}

export function setUpScores() {
  setUpForm("lewis", lewisRows(), () => ({ tertiles: [{}, {}, {}] }));
  setUpForm("cecdai", cecdaiRows(), () => ({}));
}
