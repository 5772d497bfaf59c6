// Ranking one frame's maps at a time. The page never learns which method made a map.
import { button, byId, draw, element, update } from "./dom.js";
import { request } from "./network.js";

let study, place = 0, isBusy = false;
let chosen = null; // the slots clicked so far, best first, or null if this frame has not been touched
const tiles = [];

/** The maps that were not clicked share the places that remain. */
function draftRanks() {
  const shared = (chosen.length + 1 + study.maps) / 2;
  return Array.from({ length: study.maps }, (_, slot) => chosen.indexOf(slot) + 1 || shared);
}

function render(textContent = "", isWarning = false) {
  const saved = study.ranks[place];
  tiles.slice(1).forEach(({ made, caption }, slot) => {
    const rank = chosen ? chosen.indexOf(slot) + 1 : saved?.[slot];
    update(caption, { textContent: rank ? `Rank ${rank}` : "Not ranked" });
    update(made, { ariaPressed: String(Boolean(rank)) });
  });
  byId("count").textContent = `Frame ${place + 1} of ${study.ranks.length}; ${study.ranks.filter(Boolean).length} ranked`;
  update(byId("status"), { textContent: textContent || (chosen ? "Not saved yet." : ""), className: isWarning || chosen ? "warning" : "" });
  update(controls.save, { disabled: !chosen });
  for (const name of ["previous", "next", "tie"]) update(controls[name], { disabled: Boolean(chosen) });
}

/** One thing at a time, so that no click lands on a frame that has not appeared. */
async function attempt(action) {
  if (isBusy) return;
  isBusy = true;
  try {
    render(await action());
  } catch (failure) {
    render(`${chosen ? "NOT SAVED. " : ""}${failure.message}`, true);
  }
  isBusy = false;
}

async function show(wanted) {
  if (wanted < 0 || wanted >= study.ranks.length) return;
  const load = async (_, slot) => createImageBitmap(await request(`pictures/${wanted}/${slot}`, { as: "blob" }));
  (await Promise.all(tiles.map(load))).forEach((image, slot) => draw(tiles[slot].canvas, image));
  place = wanted;
}

async function save() {
  const ranks = draftRanks();
  await request(`ranks/${place}`, { content: ranks });
  study.ranks[place] = ranks;
  chosen = null;
  const next = study.ranks.indexOf(null);
  await show(next);
  return next < 0 ? "Saved. Every frame has your ranking. Thank you." : "Saved.";
}

function choose(slot) {
  const others = (chosen ?? []).filter((other) => other !== slot);
  chosen = chosen?.includes(slot) ? others : [...others, slot];
  if (!chosen.length) chosen = null;
}

const once = (action) => (event) => event.detail <= 1 && attempt(action);
const controls = {
  previous: button(once(() => show(place - 1)), "← Previous"),
  next: button(once(() => show(place + 1)), "Next →"),
  again: button(once(() => { chosen = null; }), "Start again"),
  tie: button(once(() => { chosen = []; return save(); }), "All alike"),
  save: button(once(save), "Save and go on"),
};

async function start() {
  study = await request("ranks");
  for (let slot = -1; slot < study.maps; slot += 1) {
    const canvas = element("canvas"), caption = element("span", {}, "The frame");
    const made = slot < 0 ? element("div", {}, canvas, caption) : button(once(() => choose(slot)), canvas, caption);
    tiles.push({ made, canvas, caption });
  }
  byId("reader").textContent = study.reader;
  byId("menus").append(...Object.values(controls));
  byId("tiles").style.setProperty("--columns", tiles.length > 4 ? Math.ceil(tiles.length / 2) : tiles.length);
  addEventListener("beforeunload", (event) => chosen && event.preventDefault());
  await attempt(() => show(Math.max(0, study.ranks.indexOf(null))));
  byId("tiles").append(...tiles.map(({ made }) => made));
}

start().catch((failure) => { byId("status").textContent = failure.message; });
