"""A 55,000-frame exam beside plain PyTorch, then memory over a cohort of 20 short exams.

Usage: screening.py CROHNIPI [RUN]. RUN is `quick` on the official folds; without it, fold 1 is
trained first. The video is the release's stills, over and over, as 576 px MPEG-2 with burned-in
text. No frame follows from the last, and 39% are lesions, so it is harder to decode than an exam.
`screening.py memory MODEL.onnx CROHNIPI` measures only the cohort.
"""

import json
import shutil
import sys
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
from measure import best_time, crohnlab, python, report, report_ratio

from crohnlab.files.images import find_images, load_image
from crohnlab.synthetic.video import as_exported, write_video

FRAMES, IN_CLIP, SUBSAMPLE, BATCH = 55_000, 1_100, 256, 16
EXAMS, IN_AN_EXAM = 20, 220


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


def cohort_memory(scratch: Path, model: Path, root: str) -> None:
    """Peak memory over 2 exams and over 20, each screened in one process."""
    stills = find_images(Path(root))[:IN_AN_EXAM]
    frames = (as_exported(load_image(path, 512), n) for n, path in enumerate(stills))
    write_video(clip := scratch / "short.mpg", frames)
    videos = [shutil.copy(clip, scratch / f"exam{number}.mpg") for number in range(EXAMS)]
    few, many = (
        crohnlab("screen", *videos[:count], "--model", model, "--out", scratch / f"cohort{count}")
        for count in (2, EXAMS)
    )
    found = f"{many.gigabytes:.2f} GB, against {few.gigabytes:.2f} GB over 2"
    report(
        f"Peak memory over {EXAMS} exams", found, "10% more", many.gigabytes < 1.1 * few.gigabytes
    )


def memory_alone(model: str, root: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        cohort_memory(Path(folder), Path(model), root)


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
    cohort_memory(scratch, model, root)


if __name__ == "__main__":
    if side := {"plain_screening": plain_screening, "model_alone": model_alone}.get(sys.argv[1]):
        print(json.dumps(side(sys.argv[2])))
    elif sys.argv[1] == "memory":
        memory_alone(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), *sys.argv[1:])
