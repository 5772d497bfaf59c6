// The whole exam in lanes: its colours, the model's scores and findings, the answers, and what is unread.
import { seen } from "./activity.js";
import { byId, clamp } from "./dom.js";
import { look } from "./navigation.js";
import { request } from "./network.js";
import { isLesion, onChange, reading, rowOf, state } from "./state.js";
import { saved } from "./work.js";

const LANE = 12, SNAP = 3; // pixels
const INK = { ground: "#22252a", lesion: "#ff8f5e", normal: "#4f8f6a", inconclusive: "#c9a7ff", model: "#6db3f2", unread: "#69707a", asked: "#9aa1ab" };
const canvas = byId("timeline"), still = document.createElement("canvas");
let colours = [], lanes = [], drawnFor = "";

const xOf = (frame) => rowOf(frame) / reading.numbers.length * canvas.width;
const frameWidth = () => Math.max(2, canvas.width / reading.numbers.length);

/** One mark for each pixel, however many frames fall in it. */
function marks(pen, frames, ink) {
  pen.fillStyle = ink;
  for (const x of new Set(frames.map((frame) => Math.floor(xOf(frame))))) pen.fillRect(x, 0, Math.ceil(frameWidth()), LANE - 2);
}

function bins(values, drawBin) {
  const width = canvas.width / values.length;
  values.forEach((value, place) => drawBin(value, Math.floor(place * width), Math.ceil(width)));
}

const LANES = {
  Colour: (pen) => bins(colours, (colour, x, width) => { pen.fillStyle = colour; pen.fillRect(x, 0, width, LANE - 2); }),
  Score: (pen) => {
    pen.fillStyle = INK.model;
    bins(reading.model.scores, (score, x, width) => pen.fillRect(x, (LANE - 2) * (1 - score), width, (LANE - 2) * score));
  },
  Findings: (pen) => marks(pen, reading.flagged, INK.model),
  Answers: (pen) => {
    const answered = (test) => [...saved.answers].filter(([, labels]) => test(labels.at(-1))).map(([frame]) => frame);
    marks(pen, answered((label) => label === reading.normal), INK.normal);
    marks(pen, [...state.asked ?? []].filter((frame) => !saved.answers.has(frame)), INK.asked);
    marks(pen, answered((label) => label === "inconclusive"), INK.inconclusive);
    marks(pen, answered(isLesion), INK.lesion);
  },
  Unread: () => {}, // it changes with every frame, so it is drawn with the cursor
};

/** The lanes that change only with the work are drawn apart, so that playback only copies them. */
function drawStill() {
  Object.assign(still, { width: canvas.width, height: canvas.height });
  const pen = still.getContext("2d");
  for (const name of lanes) {
    pen.fillStyle = INK.ground;
    pen.fillRect(0, 0, still.width, LANE - 2);
    LANES[name](pen);
    pen.translate(0, LANE);
  }
}

/** A pixel is marked if any of its frames has not been seen. */
function drawUnread(pen) {
  const { numbers } = reading, count = Math.min(canvas.width, numbers.length);
  const startOf = (bin) => Math.floor(bin * numbers.length / count);
  const hasGap = Array.from({ length: count }, (_, bin) => numbers.slice(startOf(bin), startOf(bin + 1)).some((frame) => !seen.has(frame)));
  pen.fillStyle = INK.unread;
  bins(hasGap, (isUnread, x, width) => isUnread && pen.fillRect(x, canvas.height - LANE, width, LANE - 2));
}

function drawTimeline() {
  const wanted = [canvas.width, saved.revision, colours.length, state.queueName, state.queue.length].join();
  if (!canvas.width) return;
  if (wanted !== drawnFor) drawStill();
  drawnFor = wanted;
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(still, 0, 0);
  if (lanes.includes("Unread")) drawUnread(pen);
  pen.font = "bold 10px sans-serif";
  for (const [name, frame] of Object.entries(saved.landmarks)) {
    const x = clamp(xOf(frame), 0, canvas.width - 12);
    pen.fillStyle = "#fff";
    pen.fillRect(xOf(frame), 0, 1, canvas.height);
    pen.fillRect(x, 0, 12, LANE - 1);
    pen.fillStyle = "#000";
    pen.fillText(name[0].toUpperCase(), x + 2, LANE - 3);
  }
  if (state.shown === null) return;
  pen.fillStyle = "#fff4";
  if (state.anchor !== null) pen.fillRect(xOf(state.anchor), 0, xOf(state.shown) - xOf(state.anchor), canvas.height);
  pen.fillStyle = "#fff";
  pen.fillRect(Math.min(xOf(state.shown), canvas.width - 2), 0, 2, canvas.height);
}

/** A pixel holds dozens of frames, so a click in a lane of marks goes to the nearest mark. */
function frameAt({ offsetX, offsetY }) {
  const { numbers } = reading, lane = lanes[Math.floor(offsetY / LANE)];
  const rowAt = (x) => clamp(Math.floor(x / canvas.width * numbers.length), 0, numbers.length - 1);
  const isMarked = {
    Findings: (frame) => reading.findingOf.has(frame),
    Answers: (frame) => saved.answers.get(frame)?.some(isLesion),
    Unread: (frame) => !seen.has(frame),
  }[lane];
  const exact = numbers[rowAt(offsetX)], near = numbers.slice(rowAt(offsetX - SNAP), rowAt(offsetX + SNAP) + 1);
  return (isMarked && near.filter(isMarked).sort((a, b) => Math.abs(a - exact) - Math.abs(b - exact))[0]) ?? exact;
}

export function setUpTimeline() {
  lanes = ["Colour", ...(reading.model ? ["Score", "Findings"] : []), "Answers", ...(reading.can_finish ? ["Unread"] : [])];
  byId("lanes").textContent = lanes.join("\n");
  canvas.style.height = `${lanes.length * LANE}px`;
  canvas.height = lanes.length * LANE;
  new ResizeObserver(() => { canvas.width = canvas.clientWidth; drawTimeline(); }).observe(canvas);
  canvas.onpointerdown = (event) => {
    document.activeElement.blur();
    canvas.setPointerCapture(event.pointerId);
    look(frameAt(event), event.shiftKey);
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && !state.heading && look(frameAt(event));
  onChange(drawTimeline);
  return request(`${reading.address}colours`).then((bar) => { colours = bar; drawTimeline(); });
}
