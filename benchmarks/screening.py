"""`screen` beside two competent loops that score the same video with the same network.

One loop is OpenCV and PyTorch: inference mode, channels-last, batches, and bfloat16 where the CPU
has it. The other is OpenCV and ONNX Runtime in float32. Neither masks, stores or reports anything.
`screen` is timed from start to exit, and the loops without their start, which favours them.

The video is the release's stills, over and over, as 576 px MPEG-2 with burned-in text. No frame
follows from the last, and 39% are lesions, so it is harder to decode than an exam.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from measure import crohnlab, in_new_process, report, report_ratio

from crohnlab.files.images import find_images, load_image
from crohnlab.runs.run import Run
from crohnlab.synthetic.video import as_exported, write_video

IN_CLIP, FRAMES, LONG_FRAMES = 550, 3_300, 55_000
TIMED_IN_A_LOOP, BATCH = 1_104, 8  # larger batches were no faster in either loop
EXAMS, IN_AN_EXAM = 20, 220
BRIEF_TRAINING = (
    *("data.split=official", "data.folds=1", "evaluation.dihedral=false"),
    *("trainer.max_epochs=1", "trainer.limit_train_batches=30"),
)


def time_loop(video: Path, size: int, score: Callable[[np.ndarray], object]) -> float:
    """Seconds a frame, once a first batch has warmed the runtime up."""
    capture = cv2.VideoCapture(str(video))

    def batch() -> None:
        frames = (cv2.resize(capture.read()[1], (size, size)) for _ in range(BATCH))
        score(np.stack([cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) for frame in frames]))

    batch()
    started = time.perf_counter()
    for _ in range(TIMED_IN_A_LOOP // BATCH):
        batch()
    return (time.perf_counter() - started) / TIMED_IN_A_LOOP


def pytorch_loop(video: Path, checkpoint: Path) -> float:
    """timm's own network with the fold's weights."""
    import torch

    from crohnlab.models.classifier import load_classifier
    from crohnlab.models.hardware import has_native_bf16
    from crohnlab.models.timm_networks import create_timm

    ours = load_classifier(checkpoint)
    spec, is_bf16 = ours.spec, has_native_bf16(torch.device("cpu"))
    network = create_timm(
        spec.name, False, spec.size, num_classes=len(spec.classes), **spec.init_args
    )
    network.load_state_dict(ours.backbone.state_dict())
    network.eval().to(memory_format=torch.channels_last)

    def score(frames: np.ndarray) -> object:
        images = (torch.from_numpy(frames).permute(0, 3, 1, 2) - ours.mean) / ours.std
        return network(images).softmax(dim=1)

    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=is_bf16):
        return time_loop(video, spec.size, score)


def onnx_loop(video: Path, model: Path) -> float:
    """ONNX Runtime at its defaults, which use every core."""
    from crohnlab.exam.runtime import onnxruntime  # imported there with its telemetry off

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    size = session.get_inputs()[0].shape[1]
    return time_loop(video, size, lambda frames: session.run(["probabilities"], {"frames": frames}))


def film(path: Path, stills: list[Path]) -> Path:
    write_video(path, (as_exported(load_image(still, 512), n) for n, still in enumerate(stills)))
    return path


def repeated(clip: Path, frames: int) -> Path:
    with (video := clip.with_stem(f"exam{frames}")).open("wb") as file:
        file.writelines([clip.read_bytes()] * (frames // IN_CLIP))  # MPEG files join end to end
    return video


def export(run: Path, fold: int, model: Path, *options: str) -> Path:
    exported = crohnlab("export", run, "--fold", fold, "--out", model, "--json", *options)
    check = json.loads(exported.output)["check"]
    before, after = (check[side]["accuracy"] for side in ("checkpoint", "exported"))
    found = f"{after:.1%} right on its test fold, and the checkpoint {before:.1%}"
    report(f"export in {model.stem} ({exported})", found)
    return model


def compare(video: Path, frames: int, model: Path, pytorch: float, onnx: float) -> None:
    out = video.with_name(f"{video.stem}-{model.stem}")
    ours = crohnlab("screen", video, "--model", model, "--out", out, "--device", "cpu", "--json")
    assert json.loads(ours.output)["frames"] == frames
    report(f"screen in {model.stem}, {frames:,} frames", f"{frames / ours.seconds:.0f} a second")
    report_ratio("  against OpenCV and PyTorch", pytorch * frames, ours.seconds, 3)
    report_ratio("  against OpenCV and ONNX Runtime", onnx * frames, ours.seconds, 1)
    report("  peak memory", f"{ours.gigabytes:.2f} GB", "1.5 GB", ours.gigabytes < 1.5)
    report("  on disk", f"{(out / 'frames.db').stat().st_size / 2**30:.2f} GB")
    shutil.rmtree(out)


def cohort_memory(clip: Path, model: Path) -> None:
    """Peak memory over 2 exams and over 20, each screened in one process."""
    videos = [shutil.copy(clip, clip.with_stem(f"short{number}")) for number in range(EXAMS)]
    few, many = (
        crohnlab("screen", *videos[:count], "--model", model, "--out", clip.with_name(str(count)))
        for count in (2, EXAMS)
    )
    found = f"{many.gigabytes:.2f} GB, against {few.gigabytes:.2f} GB over 2"
    is_flat = many.gigabytes < 1.1 * few.gigabytes
    report(f"Peak memory over {EXAMS} exams", found, "10% more", is_flat)


def main(scratch: Path, root: Path, run: Path | None, int8: bool, long: bool) -> None:
    if run is None:
        run = scratch / "run"
        crohnlab("fit", "--config", "quick", f"data.root={root}", *BRIEF_TRAINING, f"out={run}")
    fold = Run(run).finished_folds()[0]
    models = [export(run, fold.number, scratch / "float32.onnx")]
    if int8:
        models.append(export(run, fold.number, scratch / "int8.onnx", "--int8"))
    stills = find_images(root)
    clip = film(scratch / "clip.mpg", [*islice(stills[:: len(stills) // IN_CLIP], IN_CLIP)])
    videos = {count: repeated(clip, count) for count in [FRAMES, *[LONG_FRAMES] * long]}
    pytorch = in_new_process("spawn", pytorch_loop, videos[FRAMES], fold.model)
    onnx = in_new_process("spawn", onnx_loop, videos[FRAMES], models[0])
    for name, seconds in {"PyTorch": pytorch, "ONNX Runtime": onnx}.items():
        report(f"OpenCV and {name}, {TIMED_IN_A_LOOP:,} frames", f"{1 / seconds:.0f} a second")
    for count, video in videos.items():
        for model in models:
            compare(video, count, model, pytorch, onnx)
    if long:
        cohort_memory(film(scratch / "short.mpg", stills[:IN_AN_EXAM]), models[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the CrohnIPI release")
    parser.add_argument(
        "run", type=Path, nargs="?", help="a run to export; by default `quick` trains for 30 steps"
    )
    parser.add_argument("--int8", action="store_true", help="screen in int8 too")
    parser.add_argument("--long", action="store_true", help="add 55,000 frames, and 20 exams")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), **vars(parser.parse_args()))
