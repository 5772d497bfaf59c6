"""The reading app's speed in Chromium: playback, jumps, answers and a cohort's worklist.

The exams are synthetic: 55,000 frames of 320 px (about 1 GB in a temporary folder), and 200 exams
of 500 frames that three blind readers have answered. Run it on an idle machine.

Usage: python benchmarks/reading.py [FRAMES]
"""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import report
from playwright.sync_api import Browser, Page, sync_playwright

from crohnlab.exam.folder import EMBEDDING_TYPE, PROBABILITY_TYPE, ExamFolder, StoredFrame
from crohnlab.exam.pictures import mean_colour
from crohnlab.files.images import encode_image, resize_image
from crohnlab.review import Review

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from made_exams import make_exam
from serving import serving

SIDE, DISTINCT_PICTURES, EXAMS, SPEED, SECONDS, TRIES = 320, 50, 200, 25, 6, 20
LESION_EVERY, LESION_LENGTH = 200, 8

# Each gives times in the page's own clock, so that the test's driver adds nothing to them.
PLAY = """async ([key, seconds]) => {
    const shown = [], watcher = new MutationObserver(
        () => shown.push([+frame.dataset.frame, performance.now()]));
    watcher.observe(frame, { attributeFilter: ["data-frame"] });
    const press = () => document.body.dispatchEvent(
        new KeyboardEvent("keydown", { key, bubbles: true }));
    press();
    await new Promise((done) => setTimeout(done, 1000 * seconds));
    watcher.disconnect();
    press();
    return shown;
}"""
TIME_MOVES = """async ([targets, key]) => {
    const waits = [];
    for (const target of targets) {
        await new Promise((done) => setTimeout(done, 250));
        const arrived = new Promise((done) => new MutationObserver((_, watcher) => {
            watcher.disconnect();
            requestAnimationFrame(done);
        }).observe(frame, { attributeFilter: ["data-frame"] }));
        const box = key ? document.body : document.getElementById("goto");
        const start = performance.now();
        box.value = target;
        box.dispatchEvent(new KeyboardEvent("keydown", { key: key ?? "Enter", bubbles: true }));
        await arrived;
        waits.push(performance.now() - start);
    }
    return waits;
}"""


def long_exam(path: Path, frames: int) -> ExamFolder:
    rng, exam = np.random.default_rng(0), make_exam(path, 1)
    textures = rng.integers(60, 200, (DISTINCT_PICTURES, 40, 40, 3), np.uint8)
    views = [resize_image(texture, SIDE, SIDE) for texture in textures]
    pictures = [(encode_image(view, "JPEG"), mean_colour(view)) for view in views]
    shares = np.array([[0.98, 0.02, 0, 0, 0, 0, 0], [0.1, 0, 0, 0.9, 0, 0, 0]], PROBABILITY_TYPE)
    embeddings = rng.normal(size=(frames, 32)).astype(EMBEDDING_TYPE)
    stored = [
        StoredFrame(
            *(frame, frame / 2, None, *pictures[frame % DISTINCT_PICTURES]),
            shares[int(frame % LESION_EVERY < LESION_LENGTH)].tobytes(),
            embeddings[frame].tobytes(),
        )
        for frame in range(1, frames)
    ]
    exam.add(stored)
    exam.write_record(replace(exam.read_record(), frames=frames))
    return exam


def cohort(folder: Path) -> Path:
    first = Review(make_exam(folder / "0", 500, findings=None))
    roles = {"blind": ["a", "b", "c"], "consensus": ["panel"], "coordinator": ["chief"]}
    for number, reader in enumerate(first.enrol(roles)[:3]):
        first.answer(reader, 0, 499, ["N"])
        first.answer(reader, 100, 120 + 10 * number, ["E"])
    for number in range(1, EXAMS):
        shutil.copytree(first.exam.path, folder / f"{number}", ignore=lambda *_: ["frames.db"])
        ExamFolder(folder / f"{number}").write_record(replace(first.record, source=f"{number:08x}"))
    return folder


def open_page(browser: Browser, link: str, until: str) -> tuple[Page, float]:
    page = browser.new_page(viewport={"width": 1366, "height": 650})
    started = time.perf_counter()
    page.goto(link)
    page.wait_for_selector(until)
    return page, time.perf_counter() - started


def time_moves(page: Page, what: str, targets: list[int], key: str | None = None) -> None:
    median, high = np.percentile(page.evaluate(TIME_MOVES, [targets, key]), [50, 95])
    report(what, f"median {median:.0f} ms, 95th percentile {high:.0f}", "100 ms", high < 100)


def time_reading(browser: Browser, exam: ExamFolder, frames: int) -> None:
    rng = np.random.default_rng(1)
    with serving(exam.path, "--assisted", "helped", "--blind", "blind") as (links, _):
        page, seconds = open_page(browser, links["helped"], "#frame[data-frame]")
        print(f"An exam of {frames:,} frames opens for the first time in {seconds:.1f} s")
        page.get_by_role("button", name="In order").click()
        time_moves(page, "A jump", [*rng.integers(0, frames, TRIES).tolist(), frames // 2])
        page.select_option("#speed", str(SPEED))
        for name, key, step in (("forwards", "p", 1), ("backwards", "j", -1)):
            shown, times = np.transpose(page.evaluate(PLAY, [key, SECONDS]))
            rate = 1000 * (len(times) - 1) / (times[-1] - times[0])
            skipped = int((np.diff(shown) != step).sum())
            measured = f"{rate:.1f} frames a second, {skipped} skipped, "
            measured += f"longest wait {np.diff(times).max():.0f} ms"
            report(f"Playback {name}", measured, "25, none skipped", rate > 24.75 and not skipped)
            page.wait_for_timeout(500)
        time_moves(page, "An answer to the next frame, in order", [0] * TRIES, "1")
        page.close()
        page, _ = open_page(browser, links["blind"], "#frame[data-frame]")
        time_moves(page, "An answer to the next frame, blind", [0] * TRIES, "1")
        page.close()


def time_worklists(browser: Browser, folder: Path) -> None:
    started = time.perf_counter()
    with serving(folder) as (links, _):
        print(f"The app starts on {EXAMS} exams in {time.perf_counter() - started:.1f} s")
        for name in ("a", "panel", "chief"):
            page, seconds = open_page(browser, links[name], f"tr >> nth={EXAMS}")
            report(f"The worklist of {name}", f"{seconds:.2f} s", "1 s", seconds < 1)
            page.close()


def main(scratch: Path, frames: int) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        time_reading(browser, long_exam(scratch / "exam", frames), frames)
        time_worklists(browser, cohort(scratch / "cohort"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), int(sys.argv[1]) if len(sys.argv) > 1 else 55_000)
