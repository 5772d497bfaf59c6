// Chooses the page: a reading, a worklist, or the coordinator's overview.
import { showOverview } from "./coordinator.js";
import { byId, element } from "./dom.js";
import { request } from "./network.js";
import { showWorklist } from "./worklist.js";

async function openReading(code, turn) {
  const { openWorkstation } = await import("./workstation.js");
  await openWorkstation(code, turn);
}

async function start() {
  const query = new URLSearchParams(location.search);
  if (query.has("exam")) return openReading(query.get("exam"), query.get("turn") ?? 1);
  const worklist = await request("worklist"), { tasks } = worklist;
  if (worklist.is_coordinator) return showOverview();
  if (tasks.length === 1 && !query.has("worklist")) return openReading(tasks[0].code, tasks[0].progress.turn);
  return showWorklist(worklist);
}

start().catch((failure) => {
  byId("page").replaceChildren(element("p", {}, failure.message), element("a", { href: "./?worklist" }, "Your exams"));
  byId("page").hidden = false;
  if (!failure.reason) throw failure;
});
