// Enlarging the picture, and dragging it about. The zoom holds from frame to frame.
import { byId, clamp } from "./dom.js";
import { changed } from "./state.js";

const FACTOR = 1.5, STEPS = 5;
const view = { step: 0, x: 0, y: 0 };

export const zoomOf = () => FACTOR ** view.step;
export const canZoom = (by) => view.step + by >= 0 && view.step + by <= STEPS;

function place() {
  const picture = byId("picture"), zoom = zoomOf();
  const reach = (side) => (zoom - 1) * side / 2;
  view.x = clamp(view.x, -reach(picture.offsetWidth), reach(picture.offsetWidth));
  view.y = clamp(view.y, -reach(picture.offsetHeight), reach(picture.offsetHeight));
  picture.style.transform = `translate(${view.x}px, ${view.y}px) scale(${zoom})`;
  picture.style.cursor = view.step ? "grab" : "";
}

export function zoomBy(by) {
  if (!canZoom(by)) return;
  Object.assign(view, { step: view.step + by, x: view.x * FACTOR ** by, y: view.y * FACTOR ** by });
  place();
  changed();
}

export function setUpZoom() {
  const picture = byId("picture");
  let grip;
  picture.onpointerdown = (event) => {
    picture.setPointerCapture(event.pointerId);
    grip = [event.clientX - view.x, event.clientY - view.y];
  };
  picture.onpointermove = (event) => {
    if (!picture.hasPointerCapture(event.pointerId)) return;
    Object.assign(view, { x: event.clientX - grip[0], y: event.clientY - grip[1] });
    place();
  };
}
