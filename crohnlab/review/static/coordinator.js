// The coordinator's page: each reader's progress, who is awaited, the links, and the exams' details.
import { button, byId, element, table } from "./dom.js";
import { request } from "./network.js";
import { progressText } from "./worklist.js";

const ROLES = ["blind", "annotate", "consensus", "assisted", "paired", "coordinator"];
const DETAILS = ["name", "patient", "date"];
const message = element("p", { role: "status", className: "warning" });

async function changeReaders(content) {
  try {
    message.textContent = (await request("readers", { content })).notes.join(" ");
    await showOverview();
  } catch (failure) {
    message.textContent = `Not done. ${failure.message}`;
  }
}

function readerRow(name, link, readings) {
  const own = readings.filter(({ reader }) => reader === name), live = own.filter(({ state }) => state !== "revoked");
  const minutes = own.reduce((sum, { active_seconds: seconds }) => sum + seconds / 60, 0);
  const awaited = readings.filter(({ tally }) => tally.awaited.includes(name)).length;
  const done = `${live.filter(({ state }) => state === "done").length} of ${live.length}${awaited ? ", awaited" : ""}`;
  if (!link) return [name, "revoked", "", minutes.toFixed(0), "", button(() => changeReaders({ restore: [name] }), "Restore")];
  const value = new URL(`../../${link.link}`, location).href;
  const box = element("input", { value, readOnly: true, ariaLabel: `Link of ${name}`, onfocus: () => box.select() });
  const revoke = () => confirm(`End the link of ${name}? Their readings are kept.`) && changeReaders({ revoke: [name] });
  return [name, link.mode, own.length ? done : "", own.length ? minutes.toFixed(0) : "", box, button(revoke, "Revoke")];
}

function addReaderForm() {
  const name = element("input", { required: true, placeholder: "Name", ariaLabel: "New reader's name" });
  const role = element("select", { ariaLabel: "Role" }, ...ROLES.map((value) => element("option", { value }, value)));
  const onsubmit = (event) => {
    event.preventDefault();
    changeReaders({ names: { [role.value]: [name.value] } });
  };
  return element("form", { onsubmit }, name, role, element("button", {}, "Add reader"));
}

function examRow(exam) {
  const state = element("small");
  async function save() {
    const content = Object.fromEntries(DETAILS.map((key, place) => [key, boxes[place].value]));
    state.textContent = await request(`details/${exam.code}`, { content }).then(() => " Saved.", (failure) => ` NOT SAVED. ${failure.message}`);
  }
  const oninput = () => { state.textContent = " Not saved yet: press Enter."; };
  const boxes = DETAILS.map((key) => element("input", { value: exam[key], ariaLabel: `${key} of ${exam.folder}`, oninput, onchange: save }));
  const lines = exam.readings.map((own) => element("p", {}, `${own.reader}, ${own.mode}: ${own.state}. `, element("small", {}, progressText(own))));
  return [element("div", {}, exam.folder, element("p", {}, element("small", {}, exam.code), state)), ...boxes, element("div", {}, ...lines)];
}

export async function showOverview() {
  const { exams, links } = await request("overview");
  const readings = exams.flatMap((exam) => exam.readings);
  const names = new Set([...links, ...readings].map(({ reader }) => reader));
  const people = [...names].map((name) => readerRow(name, links.find(({ reader }) => reader === name), readings));
  byId("page").replaceChildren(
    element("h1", {}, "Coordination"),
    element("h2", {}, "Readers"),
    table(["Reader", "Role", "Readings done", "Minutes", "Link", ""], people),
    addReaderForm(),
    message,
    element("h2", {}, "Exams"),
    table(["Folder", "Name that readers see", "Patient code", "Date", "Progress"], exams.map(examRow)),
  );
}
