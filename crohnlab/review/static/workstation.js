// Opens one reading, and sets up each part of its page.
import { lastPlace, watchActivity } from "./activity.js";
import { setUpBrush } from "./brush.js";
import { setUpCaptions } from "./captions.js";
import { setUpControls } from "./controls.js";
import { byId } from "./dom.js";
import { listen } from "./input.js";
import { openQueue, refreshPanelQueue } from "./navigation.js";
import { request } from "./network.js";
import { noteFailure } from "./outbox.js";
import { setUpScores } from "./scores.js";
import { begin, reading } from "./state.js";
import { setUpStrip } from "./strip.js";
import { setUpTimeline } from "./timeline.js";
import { absorb, unsaved } from "./work.js";
import { setUpZoom } from "./zoom.js";

export async function openWorkstation(code, turn) {
  const address = `exams/${encodeURIComponent(code)}/${encodeURIComponent(turn)}/`;
  begin(address, await request(`${address}reading`));
  absorb(reading.work);
  byId("page").hidden = true;
  byId("workstation").hidden = false;
  for (const setUp of [setUpControls, setUpCaptions, setUpBrush, setUpZoom, setUpStrip, setUpScores, listen]) setUp();
  setUpTimeline().catch(noteFailure);
  const { queue, frame } = lastPlace();
  watchActivity(async () => reading.mode === "consensus" && refreshPanelQueue());
  addEventListener("beforeunload", (event) => unsaved.length && event.preventDefault());
  // Going back must not bring up a finished reading from the browser's memory.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  await openQueue(reading.queues.includes(queue) ? queue : reading.queues[0], frame);
}
