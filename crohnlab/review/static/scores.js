import { byId, element, request } from "./common.js";

const CECDAI = {
  inflammation: ["none", "mild oedema or hyperaemia", "severe", "ulcer under 5 mm", "ulcer of 5 to 20 mm", "ulcer over 20 mm"],
  extent: ["none", "focal", "patchy", "diffuse"],
  stricture: ["none", "single, passed", "multiple, passed", "obstructing"],
};

/** A row of menus that edit `values`. `menus` gives each one's [value, text] pairs. */
function row(title, values, menus) {
  const labels = Object.entries(menus).map(([name, choices]) => {
    const options = choices.map(([value, text]) => element("option", { value }, text));
    const menu = element("select", { ariaLabel: `${title} ${name}` }, ...options);
    menu.value = values[name] ?? choices[0][0];
    menu.oninput = () => { values[name] = menu.value; };
    return element("label", {}, name, menu);
  });
  return element("fieldset", {}, element("span", {}, title), ...labels);
}

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const weighted = (weights) => mapValues(weights, (words) => [
  ["", "none"],
  ...Object.entries(words).map(([word, weight]) => [word, `${{ true: "yes", false: "no" }[word] ?? word} (${weight})`]),
]);

function connect(name, descriptors, rows, wasSaved) {
  const output = byId(`${name}-result`);
  let pending = Promise.resolve();
  const save = async () => {
    try {
      const { total, category, arithmetic } = await request(`api/scores/${name}`, "PUT", descriptors);
      output.textContent = [`${total}${category ? `, ${category}` : ""} (saved)`, ...arithmetic].join("\n");
      output.className = "";
    } catch (error) {
      Object.assign(output, { textContent: `Not saved yet\n${error.message}`, className: "error" });
    }
  };
  const saveInTurn = () => { pending = pending.then(save); };
  byId(name).append(...rows, element("button", { type: "button", onclick: saveInTurn }, "Score"));
  byId(name).onchange = saveInTurn;
  if (wasSaved) saveInTurn();
}

export function setUpScores({ lewis: weights, descriptors: saved }) {
  const lewis = saved.lewis ?? { tertiles: [{}, {}, {}] };
  const tertiles = lewis.tertiles.flatMap((tertile, index) => ["villi", "ulcers"].map(
    (item) => row(`Tertile ${index + 1} ${item}`, tertile[item] ??= {}, weighted(weights[item]))));
  const stenosis = row("Stenosis", lewis.stenosis ??= {}, weighted(weights.stenosis));
  connect("lewis", lewis, [...tertiles, stenosis], "lewis" in saved);

  const cecdai = saved.cecdai ?? {};
  const grades = mapValues(CECDAI, (texts) => texts.map((text, grade) => [`${grade}`, `${grade}: ${text}`]));
  const halves = ["Proximal", "Distal"].map((half) => row(half, cecdai[half.toLowerCase()] ??= {}, grades));
  connect("cecdai", cecdai, halves, "cecdai" in saved);
  byId("open-scores").onclick = () => byId("scores").showModal();
}
