import { Brush } from "./brush.js";
import { byId, draw, element, picture, request } from "./common.js";
import { setUpScores } from "./scores.js";

const CLASSES = {
  "N": "Normal", "E": "Erythema", "O": "Oedema", "AU": "Aphthoid ulcer", "U3-10": "Ulcer, 3 to 10 mm",
  "U>10": "Ulcer over 10 mm", "S": "Stenosis", "inconclusive": "Inconclusive",
};
const ALONE = ["N", "inconclusive"];
const QUEUES = {
  "in-order": "In order", "shuffled": "Your order", "discordant": "Discordant frames",
  "findings": "Findings", "worth-labelling": "Worth labelling",
};
const EMPTY = {
  discordant: "No frame is discordant yet. One appears here once every blind reader has answered it. Reload to look again.",
  findings: "The model flagged no frame. That does not show that the exam is normal.",
};

let session;
const state = {
  queueName: "", queue: [], position: 0,
  shown: 0, // the queue's frame, or a neighbour
  anchor: null, // the other end of a range
  picked: [], overlay: false, details: {},
};

// Actions run one after another, so a fast reader's keys never overtake a save.
let pending = Promise.resolve();
let failures = 0;
function run(action) {
  const failuresBefore = failures;
  pending = pending.then(async () => {
    if (failures > failuresBefore) return; // it was typed for a frame that never appeared
    try {
      await action();
    } catch (error) {
      failures += 1;
      say(`Not done. ${error.message}`, "error");
    }
    renderControls();
  });
}
const brush = new Brush(byId("mask"), run);

function say(textContent, className = "") { Object.assign(byId("status"), { textContent, className }); }
const names = (labels) => labels.map((label) => CLASSES[label]).join(" + ");
const frameAddress = (frame) => `frames/${frame}.jpg`;
const range = () => [Math.min(state.anchor ?? state.shown, state.shown), Math.max(state.anchor ?? state.shown, state.shown)];
const clamp = (value, last) => Math.max(0, Math.min(last, value));

/** The state changes only once the frame is on the screen: an answer is for what was seen. */
async function show(frame, position = state.position) {
  let [image, details] = await Promise.all([picture(frameAddress(frame)), request(`api/frames/${frame}`)]);
  if (image && state.overlay && details.has_overlay) image = await picture(`overlays/${frame}.jpg`);
  if (!image) throw new Error(`Frame ${frame} did not load.`);
  await brush.show(frame, image, details.has_mask);
  draw(byId("frame"), image);
  byId("picture").style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  if ((frame !== state.shown && state.anchor === null) || !byId("note").value) byId("note").value = details.note;
  if (frame !== state.shown && state.anchor === null) state.picked = [];
  Object.assign(state, { shown: frame, position, details });
  byId("frame").dataset.frame = frame;
  for (const ahead of state.queue.slice(position + 1, position + 3)) picture(frameAddress(ahead));
}

function moveTo(position) {
  if (state.queueName !== "in-order") state.anchor = null; // or the range would span unseen frames
  return show(state.queue[position], position);
}
const step = (by) => moveTo(clamp(state.position + by, state.queue.length - 1));

async function look(frame, extend) {
  if (extend) state.anchor ??= state.shown;
  const at = state.queueName === "in-order" ? state.queue.indexOf(frame) : -1;
  await show(frame, at < 0 ? state.position : at);
}
const lookBy = (by, extend) => look(clamp(state.shown + by, session.last_frame), extend);

function firstUnanswered(from) {
  const open = (frame) => !session.labels[frame];
  const after = state.queue.findIndex((frame, index) => index >= from && open(frame));
  return after >= 0 ? after : state.queue.findIndex(open);
}

async function nextUnanswered(from = state.position + 1) {
  const position = firstUnanswered(from);
  if (position < 0) say("Every frame here has your answer. Thank you.");
  await moveTo(position < 0 ? state.position : position);
}

async function openQueue(name) {
  const queue = await request(`api/queues/${name}`);
  Object.assign(state, { queueName: name, queue, position: 0, anchor: null, picked: [] });
  byId("picture").hidden = !queue.length;
  Object.assign(byId("empty"), { hidden: queue.length > 0, textContent: EMPTY[name] });
  say("");
  if (queue.length) await nextUnanswered(0);
}

async function answer(labels) {
  if (!labels?.length) return;
  const [first, last] = range();
  const saved = await request("api/answers", "POST", { first, last, labels, note: byId("note").value });
  Object.assign(session.labels, saved);
  Object.assign(state, { anchor: null, picked: [] });
  say(`Saved ${first === last ? first : `${first} to ${last}`}: ${names(labels)}`);
  const { queue } = state;
  let position = state.position; // after an answer for a neighbour, the queue's frame still waits
  while (queue[position] in saved) position += 1;
  await (position < queue.length ? moveTo(position) : nextUnanswered(0));
}

function choose(label, several) {
  const others = state.picked.filter((one) => one !== label);
  if (ALONE.includes(label) || !(several || state.picked.length)) return answer([label]);
  if (!several) return answer([...others, label]);
  state.picked = others.length < state.picked.length ? others : [...others, label];
}

async function undo() {
  if (brush.active && brush.earlier.length) return brush.undo();
  const restored = await request("api/undo", "POST");
  Object.assign(session.labels, restored);
  const frames = Object.keys(restored).map(Number);
  const position = state.queue.findIndex((frame) => frame in restored);
  Object.assign(state, { anchor: null, picked: [] });
  await (position < 0 ? show(frames[0]) : moveTo(position));
  say(`Undid ${frames.length > 1 ? `${frames[0]} to ${frames.at(-1)}` : frames[0]}`);
}

/** The flagged frames that follow on from this one without a gap. */
async function selectFinding() {
  const flagged = new Set(state.details.finding);
  let first = state.shown, last = state.shown;
  while (flagged.has(first - 1)) first -= 1;
  while (flagged.has(last + 1)) last += 1;
  await show(last);
  state.anchor = first;
}

const assisted = () => session.mode === "assisted";
const TOOLS = {
  z: { title: "Undo", act: undo },
  r: { title: "Range from here", act: () => { state.anchor = state.anchor === null ? state.shown : null; }, on: () => state.anchor !== null },
  b: { title: "Brush", act: () => brush.toggle(), on: () => brush.active },
  e: { title: "Erase", act: () => { brush.erasing = !brush.erasing; }, on: () => brush.erasing, when: () => brush.active },
  w: { title: () => `Width ${brush.size + 1}`, act: () => brush.nextSize(), when: () => brush.active },
  m: { title: "Model's map", act: () => { state.overlay = !state.overlay; return show(state.shown); }, on: () => state.overlay, when: assisted },
  f: { title: "Whole run", act: selectFinding, when: () => assisted() && state.details.finding },
};

function keyButton(key, title, pressed, action, ...rest) {
  const onclick = (event) => { event.currentTarget.blur(); run(() => action(event)); };
  const properties = { onclick, ariaPressed: String(Boolean(pressed)) };
  return element("button", properties, ...(key ? [element("kbd", {}, key)] : []), title, ...rest);
}

function renderControls() {
  if (!session) return;
  const { queue, shown, details, picked } = state, [first, last] = range(), any = queue.length > 0;
  const done = queue.reduce((count, frame) => count + Boolean(session.labels[frame]), 0);
  Object.assign(byId("progress"), { max: queue.length || 1, value: done });
  byId("count").textContent = `${done.toLocaleString()} of ${queue.length.toLocaleString()} answered`;
  byId("queues").replaceChildren(...session.queues.map(
    (name) => keyButton("", QUEUES[name], name === state.queueName, () => openQueue(name))));
  const away = shown - queue[state.position];
  const place = away ? `${away > 0 ? "+" : ""}${away} from yours` : `${state.queueName === "findings" ? "rank" : "no."} ${state.position + 1}`;
  byId("title").textContent = !any ? "" : first < last ? `Frames ${first} to ${last} (${last - first + 1})` : `Frame ${shown} · ${place}`;

  const marked = picked.length ? picked : session.labels[shown] ?? [];
  byId("classes").replaceChildren(...Object.entries(any ? CLASSES : {}).map(([label, title], index) => {
    const votes = details.answers?.filter((one) => one.labels.includes(label)).length;
    const share = details.model?.[label];
    const hint = votes ? "●".repeat(votes) : share >= 0.005 ? `${Math.round(100 * share)}%` : "";
    const action = (event) => choose(label, event.shiftKey);
    return keyButton(`${index + 1}`, title, marked.includes(label), action, element("span", { className: "hint" }, hint));
  }));
  Object.assign(byId("save"), { hidden: !picked.length, textContent: `Save ${names(picked)} (Enter)` });
  const lines = (details.answers ?? []).map(({ reader, labels, note }) =>
    element("p", {}, element("b", {}, reader), names(labels), element("small", {}, note)));
  if (details.model && !("U3-10" in details.model)) {
    lines.push(element("p", {}, Object.entries(details.model).map(([name, p]) => `${name} ${Math.round(100 * p)}%`).join(", ")));
  }
  if (details.finding) {
    const { length, 0: start, [length - 1]: end } = details.finding;
    lines.push(element("p", {}, `This finding has ${length} flagged, from frame ${start} to ${end}.`));
  }
  byId("evidence").replaceChildren(...(any ? lines : []));
  byId("tools").replaceChildren(...Object.entries(TOOLS).filter(([, { when }]) => any && (!when || when())).map(
    ([key, { title, act, on }]) => keyButton(key.toUpperCase(), title.call?.() ?? title, on?.(), act)));
  renderContext(first, last);
}

const CONTEXT_DELAY_MS = 120; // a reader who is moving fast gets the next frame first
let contextTimer, lastCentre;
function renderContext(first, last) {
  const inView = Math.abs(state.shown - state.queue[state.position]) <= session.context;
  const centre = inView ? state.queue[state.position] : state.shown, missing = [];
  byId("context").hidden = !state.queue.length;
  [...byId("context").children].forEach((cell, index) => {
    const frame = centre + index - session.context, labels = session.labels[frame];
    const [canvas, caption] = cell.children, absent = frame < 0 || frame > session.last_frame;
    const classes = { absent, "shown": frame === state.shown, "in-range": first <= frame && frame <= last, "answered": labels };
    cell.className = Object.keys(classes).filter((name) => classes[name]).join(" ");
    caption.textContent = labels ? labels.join("+").replace("inconclusive", "?") : frame;
    cell.frame = frame;
    if (absent || cell.drawn === frame) return;
    cell.drawn = null;
    canvas.width += 0; // clears it
    missing.push([cell, frame]);
  });
  clearTimeout(contextTimer);
  const fill = async (cells) => {
    for (const [cell, frame] of cells) {
      const image = cell.frame === frame && await picture(frameAddress(frame));
      if (image && cell.frame === frame) { draw(cell.firstChild, image); cell.drawn = frame; }
    }
  };
  const middle = missing.length >> 1;
  const fillOutwards = () => { fill(missing.slice(0, middle).reverse()); fill(missing.slice(middle)); };
  contextTimer = setTimeout(fillOutwards, Math.abs(centre - lastCentre) <= 1 ? 0 : CONTEXT_DELAY_MS);
  lastCentre = centre;
}

function actionFor({ code, key, shiftKey }) {
  // By position, since French keyboards need Shift for their digits.
  const label = Object.keys(CLASSES)[code.match(/^(?:Digit|Numpad)(\d)$/)?.[1] - 1];
  if (label) return () => choose(label, shiftKey);
  const tool = TOOLS[key.toLowerCase()];
  if (tool) return () => (!tool.when || tool.when()) && tool.act();
  return {
    "ArrowRight": () => step(1),
    "ArrowLeft": () => step(-1),
    "ArrowDown": () => lookBy(1, shiftKey),
    "ArrowUp": () => lookBy(-1, shiftKey),
    " ": () => nextUnanswered(),
    "Enter": () => answer(state.picked.length ? state.picked : session.labels[state.shown]),
    "Escape": () => { Object.assign(state, { anchor: null, picked: [] }); return step(0); },
    "n": () => byId("note").focus(),
  }[key];
}

let moving = false;
/** A held key or a spinning wheel must not queue up moves. */
function runUnlessBusy(action) {
  if (moving) return;
  moving = true;
  run(action);
  pending.then(() => { moving = false; });
}

function listen() {
  document.onkeydown = (event) => {
    const isUndo = event.key === "z";
    if (byId("scores").open || !state.queue.length || event.altKey) return;
    if (event.target instanceof HTMLInputElement) {
      if (["Enter", "Escape"].includes(event.key)) event.target.blur();
      return;
    }
    const action = (isUndo || !(event.ctrlKey || event.metaKey)) && actionFor(event);
    if (!action) return;
    event.preventDefault();
    if (event.key === "n") action();
    else if (!event.repeat) run(action);
    else if (event.key.startsWith("Arrow")) runUnlessBusy(action); // a held digit answers once
  };
  byId("stage").onwheel = (event) => event.deltaY && runUnlessBusy(() => lookBy(Math.sign(event.deltaY), false));
  byId("save").onclick = () => run(() => answer(state.picked));
  byId("goto").onchange = ({ target }) => {
    const frame = clamp(Math.round(target.valueAsNumber), session.last_frame);
    target.value = "";
    if (state.queue.length && !Number.isNaN(frame)) run(() => look(frame, false));
  };
  for (let index = 0; index <= 2 * session.context; index += 1) {
    const cell = element("button", { tabIndex: -1 }, element("canvas"), element("span"));
    cell.onclick = ({ shiftKey }) => { const { frame } = cell; cell.blur(); run(() => look(frame, shiftKey)); };
    byId("context").append(cell);
  }
}

run(async () => {
  session = await request("api/session");
  byId("reader").textContent = session.reader;
  byId("mode").textContent = session.mode;
  Object.assign(byId("problems"), { hidden: !session.problems.length, textContent: session.problems.join(" ") });
  listen();
  setUpScores(session);
  await openQueue(session.queues[0]);
});
