// A reader's exams.
import { byId, counted, element, number, table } from "./dom.js";

/** One reading's progress in a few words. */
export function progressText({ tally: { answered, asked, waiting, awaited }, frames, frames_seen: seen }) {
  if (asked === null) return `${number(seen)} of ${number(frames)} frames seen, ${number(answered)} answered`;
  const wait = waiting ? `; waiting for ${awaited.join(", ")} on ${counted(waiting, "frame")}` : "";
  return `${number(answered)} of ${number(asked)} answered${wait}`;
}

export function showWorklist({ reader, tasks }) {
  const rows = tasks.map(({ code, title, progress }) => {
    const link = element("a", { href: `?${new URLSearchParams({ exam: code, turn: progress.turn })}` }, title);
    return [progress.closed ? title : link, progress.mode, progress.state, progress.closed ?? progressText(progress)];
  });
  const done = tasks.filter(({ progress }) => progress.state === "done").length;
  byId("page").replaceChildren(
    element("h1", {}, `${reader}: ${number(done)} of ${counted(tasks.length, "reading")} done`),
    table(["Exam", "Reading", "State", "Progress"], rows),
    element("p", {}, element("small", {}, "Research software, not a medical device.")),
  );
}
