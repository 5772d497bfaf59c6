"""A 55,000-frame exam beside plain PyTorch, then the reading app on it.

Usage: screening.py CROHNIPI [RUN]. RUN is `quick` on the official folds; without it, fold 1 is
trained first. The video is the release's stills, over and over, as 576 px MPEG-2 with burned-in
text. No frame follows from the last, and 39% are lesions, so it is harder to decode than an exam.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from measure import best_time, crohnlab, python, report, report_ratio

from crohnlab.files.images import find_images, load_image
from crohnlab.synthetic.video import as_exported, write_video

FRAMES, IN_CLIP, SUBSAMPLE, BATCH = 55_000, 1_100, 256, 16
TIME_KEYS = """async () => {
  const frame = document.getElementById("frame"), times = [];
  for (let count = 0; count < 60; count += 1) {
    await new Promise((done) => setTimeout(done, count % 2 ? 400 : 150));
    const before = frame.dataset.frame, started = performance.now();
    document.dispatchEvent(new KeyboardEvent("keydown", { code: "Digit1", key: "1" }));
    do await new Promise(requestAnimationFrame); while (frame.dataset.frame === before);
    times.push(performance.now() - started);
  }
  return times;
}"""


def plain_screening(video: str) -> float:
    """Seconds a frame: OpenCV, then the thesis's ResNet34 at 320 px."""
    import cv2
    import timm
    import torch

    network, capture = timm.create_model("resnet34", num_classes=7).eval(), cv2.VideoCapture(video)

    def batch() -> None:
        frames = [cv2.resize(capture.read()[1], (320, 320))[..., ::-1] for _ in range(BATCH)]
        with torch.inference_mode():
            network(torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2).contiguous() / 255)

    batch()
    return best_time(lambda: [batch() for _ in range(SUBSAMPLE // BATCH)], 1) / SUBSAMPLE


def model_alone(path: str) -> list[float]:
    """Seconds a frame, in plain PyTorch and exported."""
    import timm
    import torch

    from crohnlab.exam.model import ExportedModel
    from crohnlab.files.parallel import in_parallel

    model = ExportedModel(Path(path))
    network, size = timm.create_model(model.card.network, num_classes=7).eval(), model.card.size
    frames = np.random.default_rng(0).integers(0, 256, (SUBSAMPLE, size, size, 3), np.uint8)
    batches = (torch.from_numpy(frames).permute(0, 3, 1, 2).contiguous() / 255).split(BATCH)
    with torch.inference_mode():
        plain = best_time(lambda: [network(batch) for batch in batches], 2)
    return [plain / SUBSAMPLE, best_time(lambda: [*in_parallel(model, frames)], 2) / SUBSAMPLE]


def time_review(exam: Path) -> None:
    from playwright.sync_api import sync_playwright

    words = ["review", exam, "--port", "0", "--blind", "blind", "--assisted", "assisted", "--json"]
    started = time.perf_counter()
    server = subprocess.Popen([sys.executable, "-m", "crohnlab", *words], stdout=subprocess.PIPE)
    try:
        printed = b"".join(takewhile(lambda line: line != b"}\n", server.stdout)) + b"}"
        report("The app starts in", f"{time.perf_counter() - started:.1f} s")
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            for reader in json.loads(printed)["readers"]:
                page.goto(reader["link"])
                page.wait_for_selector("#frame[data-frame]")
                median, high, worst = np.percentile(page.evaluate(TIME_KEYS), [50, 95, 100])
                found = f"median {median:.0f} ms, 95th percentile {high:.0f}, worst {worst:.0f}"
                report(f"A key to the next frame, {reader['mode']}", found, "100 ms", high < 100)
    finally:
        server.terminate()


def main(scratch: Path, root: str, run: str | None = None) -> None:
    if run is None:
        run, official = str(scratch / "run"), ["data.split=official", "data.folds=1"]
        crohnlab("fit", "--config", "quick", f"data.root={root}", *official, f"out={run}")
    model = scratch / "model.onnx"
    exported = crohnlab("export", run, "--fold", 1, "--out", model, "--json")
    accuracy = json.loads(exported.output)["check"]["exported"]["accuracy"]
    report(f"export ({exported}), on its test fold", f"{accuracy:.1%}", "94.6%", accuracy >= 0.946)
    plain, ours = json.loads(python(__file__, "model_alone", model).output)
    report_ratio("The model alone, a frame", plain, ours, 2.5)

    stills = islice(find_images(Path(root))[::3], IN_CLIP)
    frames = (as_exported(load_image(path, 512), n) for n, path in enumerate(stills))
    write_video(clip := scratch / "clip.mpg", frames)
    baseline = json.loads(python(__file__, "plain_screening", clip).output)
    for count in (FRAMES // 10, FRAMES):
        with (video := scratch / "exam.mpg").open("wb") as file:  # MPEG files join end to end
            file.writelines([clip.read_bytes()] * (count // IN_CLIP))
        out = scratch / f"exam{count}"
        ours = crohnlab("screen", video, "--model", model, "--out", out, "--json")
        assert json.loads(ours.output)["frames"] == count
        name = f"{count:,} frames, {count / ours.seconds:.0f} a second against {1 / baseline:.1f}"
        report_ratio(name, baseline * count, ours.seconds, 15)
        report("  peak memory", f"{ours.gigabytes:.2f} GB", "1.5 GB", ours.gigabytes < 1.5)
    report("  on disk", f"{(out / 'frames.db').stat().st_size / 2**30:.1f} GB")
    time_review(out)


if __name__ == "__main__":
    if side := {"plain_screening": plain_screening, "model_alone": model_alone}.get(sys.argv[1]):
        print(json.dumps(side(sys.argv[2])))
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), *sys.argv[1:])
