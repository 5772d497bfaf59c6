// Every command, with its button and its key, so that a mouse alone can do all that a keyboard can.
import { decideFinding, findingOnView, stepHistory, toggleLandmark } from "./answering.js";
import { WIDTHS, brush } from "./brush.js";
import { byId } from "./dom.js";
import { nextUnanswered, show, stay, step } from "./navigation.js";
import { play, togglePlay } from "./player.js";
import { scoresAreIncomplete } from "./scores.js";
import { showFinish, showKeys, showLists } from "./sheets.js";
import { reading, state } from "./state.js";
import { saved, unsaved } from "./work.js";
import { canZoom, zoomBy, zoomOf } from "./zoom.js";

const hasFrame = () => state.shown !== null;
const canEdit = () => hasFrame() && !saved.conclusion;
const hasModel = () => Boolean(reading.model);
const always = () => true;

function landmark(key, name, title) {
  return {
    row: "landmark-tools", key, title, hint: `Mark this as the first frame of the ${name}`, once: true,
    act: () => toggleLandmark(name), enabled: canEdit, pressed: () => saved.landmarks[name] === state.shown,
  };
}

function history(key, kind, title) {
  return {
    row: "history-tools", key, title, hint: () => (saved[kind] ? `${title} ${saved[kind]}` : ""), once: true,
    act: () => stepHistory(kind), enabled: () => !saved.conclusion && (saved[kind] || unsaved.length),
  };
}

/**
 * `row` is where its button goes. `title` and `hint` may be functions. `offered` is asked once, and
 * `enabled` and `pressed` whenever the page is drawn. With `once`, a double click acts once.
 */
export const COMMANDS = [
  { row: "transport", key: "j", title: "◀ Back", hint: "Play backwards", act: () => togglePlay(-1), pressed: () => state.playing < 0 },
  { row: "transport", key: "p", title: "Play ▶", hint: "Play, or pause", act: () => togglePlay(1), pressed: () => state.playing > 0 },
  { row: "view-tools", key: "o", title: "Zoom out", act: () => zoomBy(-1), enabled: () => canZoom(-1) },
  { row: "view-tools", key: "i", title: "Zoom in", hint: () => `Now ${zoomOf().toFixed(1)} times`, act: () => zoomBy(1), enabled: () => canZoom(1) },
  {
    row: "model-tools", key: "m", title: "Model's map", offered: () => Boolean(reading.model?.legend), pressed: () => state.overlay,
    act: () => { state.overlay = !state.overlay; show(state.shown); },
  },
  {
    row: "model-tools", key: "g", title: "Flagged only", hint: "Play only the frames that the model flagged", offered: hasModel, pressed: () => state.flaggedOnly,
    act: () => { state.flaggedOnly = !state.flaggedOnly; if (state.playing) play(state.playing); },
  },
  { row: "brush-tools", key: "b", title: "Brush", enabled: canEdit, pressed: () => brush.isOn, act: () => Object.assign(brush, { isOn: !brush.isOn, isErasing: false }) },
  { row: "brush-tools", key: "e", title: "Erase", enabled: () => brush.isOn, pressed: () => brush.isErasing, act: () => { brush.isErasing = !brush.isErasing; } },
  { row: "brush-tools", key: "w", title: () => `Width ${brush.width + 1}`, enabled: () => brush.isOn, act: () => { brush.width = (brush.width + 1) % WIDTHS.length; } },
  landmark("d", "duodenum", "Duodenum"),
  landmark("c", "caecum", "Caecum"),
  history("z", "undo", "Undo"),
  history("y", "redo", "Redo"),
  {
    row: "finding-tools", key: "a", title: "Accept", hint: "Give the model's class to all of this finding", offered: hasModel, once: true,
    enabled: () => canEdit() && findingOnView()?.label, act: (byKey) => decideFinding(true, byKey),
  },
  {
    row: "finding-tools", key: "x", title: "Reject", hint: "Call all of this finding normal", offered: hasModel, once: true,
    enabled: () => canEdit() && findingOnView(), act: (byKey) => decideFinding(false, byKey),
  },
  {
    row: "finding-tools", key: "f", title: "Whole", hint: "A class goes to the whole finding, and not to this frame alone", offered: hasModel,
    enabled: findingOnView, pressed: () => state.wholeFinding, act: () => Object.assign(state, { wholeFinding: !state.wholeFinding, anchor: null }),
  },
  {
    row: "selection-tools", key: "r", title: "Range from here", enabled: canEdit, pressed: () => state.anchor !== null,
    act: () => Object.assign(state, { anchor: state.anchor === null ? state.shown : null, answeredHere: false }),
  },
  {
    row: "selection-tools", key: "s", title: "Several", hint: "Digits add and remove classes, and stay on this frame",
    enabled: canEdit, pressed: () => state.several, act: () => { state.several = !state.several; },
  },
  { row: "steps", title: "← Previous", act: () => { state.anchor = null; step(-1); } },
  { row: "steps", title: "Next →", once: true, act: () => { state.anchor = null; step(1); } },
  { row: "steps", title: "Next gap", hint: "The next without an answer (Space)", once: true, act: () => goOn() },
  { row: "menus", key: "l", title: "My lesions", enabled: always, act: showLists },
  { row: "menus", title: () => `Lewis, CECDAI${scoresAreIncomplete() ? " (incomplete)" : ""}`, enabled: always, act: () => { stay(); byId("scores").showModal(); } },
  { row: "menus", title: "Keys", enabled: always, act: () => showKeys(COMMANDS) },
  { row: "menus", title: () => (saved.conclusion ? "Finished" : "Finish"), offered: () => reading.can_finish, enabled: always, act: showFinish },
].map((command) => ({ offered: always, enabled: hasFrame, ...command }));

/** From a neighbour, the queue's own frame still waits. */
export function goOn() {
  state.anchor = null;
  return nextUnanswered(state.position + (state.shown === state.queue[state.position] ? 1 : 0));
}
