// Painting a frame's mask. Each stroke is one change, and the canvas always shows what work.js holds.
import { byId, element } from "./dom.js";
import { stay } from "./navigation.js";
import { submit } from "./outbox.js";
import { isAsked, onChange, reading, say, state, warn } from "./state.js";
import { maskOf, saved } from "./work.js";

export const WIDTHS = [0.03, 0.06, 0.12, 0.2]; // of the frame's width
export const brush = { isOn: false, isErasing: false, width: 1 };

const canvas = byId("mask"), pen = canvas.getContext("2d", { willReadFrequently: true });
let drawn = {}; // the frame and the address of the mask on the canvas
let stroke = null; // the last point, while the pointer is down

export const isPainting = () => stroke !== null;

function point({ clientX, clientY }) {
  const box = canvas.getBoundingClientRect(), scale = canvas.width / box.width;
  return [(clientX - box.left) * scale, (clientY - box.top) * scale];
}

function paint(event) {
  pen.beginPath();
  pen.moveTo(...stroke);
  stroke = point(event);
  pen.lineTo(stroke[0] + 0.01, stroke[1]); // a line of no length would leave no dot
  pen.stroke();
}

function startStroke(event) {
  event.stopPropagation(); // or the picture would be dragged too
  document.activeElement.blur();
  if (stroke) return;
  stay();
  if (!isAsked(state.shown)) warn("This frame is not yours to answer, so it takes no mask.");
  else if (!drawn.isLoaded) warn("This frame's mask has not loaded yet.");
  else {
    canvas.setPointerCapture(event.pointerId);
    const globalCompositeOperation = brush.isErasing || event.button === 2 ? "destination-out" : "source-over";
    Object.assign(pen, { globalCompositeOperation, lineWidth: WIDTHS[brush.width] * canvas.width, lineCap: "round", strokeStyle: "#30e0ff" });
    stroke = point(event);
    paint(event);
  }
}

async function endStroke() {
  if (!stroke) return;
  stroke = null;
  drawn.address = canvas.toDataURL();
  const outcome = await submit({ kind: "mask", frame: drawn.frame, png: drawn.address.split(",")[1] });
  if (outcome) say(outcome.message);
}

async function showMask() {
  canvas.classList.toggle("painting", brush.isOn && !saved.conclusion && !state.playing);
  const frame = state.shown, address = maskOf(frame, reading.address);
  if (stroke || (drawn.frame === frame && drawn.address === address)) return;
  const wasBlank = drawn.address === "", { width, height } = byId("frame");
  const mine = drawn = { frame, address, isLoaded: !address };
  if (!wasBlank || canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height }); // which clears it
  if (!address) return;
  const image = element("img", { src: address });
  try {
    await image.decode();
  } catch {
    if (drawn === mine) drawn = { address }; // the next drawing of the page tries again
    return;
  }
  if (drawn !== mine) return;
  pen.drawImage(image, 0, 0);
  drawn.isLoaded = true;
}

export function setUpBrush() {
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = startStroke;
  canvas.onpointermove = (event) => stroke && paint(event);
  canvas.onlostpointercapture = endStroke;
  onChange(showMask);
}
