"""Made format1.zip, and runs only with commit c7ead5b installed. All of its data is synthetic.

Usage: python make_format1.py /format1 format1.zip
"""

import contextlib
import io
import json
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np

TINY = ["--config", "demo", "data.root=study", "data.size=32", "data.n_folds=2"]
TINY += ["trainer.max_epochs=2", "wandb.mode=disabled", "trainer.precision=32"]
MAPS = ["saliency.images=study/gaze", "saliency.size=16"]
NIN = ["model.kind=nin", "family.width=8"]
AGENT = ["model.kind=glimpse", "glimpse.stage=1", "glimpse.size=16", "glimpse.width=16"]
KINDS = {
    "classifier": ["data.folds=1", "trainer.max_epochs=8"],
    "glimpse": [*AGENT, "data.folds=1"],
    "reactive-bias": ["model.kind=reactive-bias", "model.name=test_vit", "data.folds=1"],
    "nin": [*NIN, "data.holdout=0.15"],
    "vgg-unet": ["model.kind=vgg-unet", "family.width=4", "family.segmentation=0.3"],
}


def crohnlab(*words):
    from crohnlab.cli.main import main

    with contextlib.redirect_stdout(printed := io.StringIO()):
        status = main([*map(str, words), "--json"])
    return json.loads(printed.getvalue()) if status == 0 else status


def stop_after_one_epoch(name, settings):
    from crohnlab.training.classification import Classification

    step = Classification.training_step

    def interrupted(module, batch, index):
        if module.current_epoch == 1:
            raise KeyboardInterrupt
        return step(module, batch, index)

    settings = [*TINY, *settings, "data.folds=1", "trainer.max_epochs=3"]
    crohnlab("fit", *settings, "out=whole")
    shutil.move("whole/predictions.csv", f"expected/{name}.csv")
    shutil.rmtree("whole")
    with mock.patch.object(Classification, "training_step", interrupted):  # noqa: SIM117
        with contextlib.suppress(SystemExit):
            crohnlab("fit", *settings, f"out={name}")


def read_exam():
    from crohnlab.exam.folder import ExamFolder
    from crohnlab.files.images import encode_image, load_image
    from crohnlab.review.session import Review

    review = Review(ExamFolder(Path("exam")))
    team = {"blind": ["a", "b"], "consensus": ["panel"], "assisted": ["helped"]}
    a, b, panel, helped = readers = review.enrol(team, [], "0-9")
    review.answer(a, 0, 9, ["N"], "")
    review.answer(a, 3, 4, ["E", "AU"], "two lesions")
    review.answer(b, 0, 9, ["N"], "")
    review.answer(b, 3, 3, ["AU"], "")
    review.answer(b, 6, 6, ["inconclusive"], "bubbles")
    review.queue(panel, "discordant")
    review.answer(panel, 4, 4, ["E"], "settled")
    review.answer(helped, 20, 22, ["S"], "")
    mask = np.zeros((*load_image(io.BytesIO(review.jpeg(3))).shape[:2], 4), np.uint8)
    mask[8:20, 10:24] = 255
    review.set_mask(a, 3, encode_image(mask))
    review.store.set_descriptors(a, "cecdai", {"distal": {"inflammation": 4, "extent": 2}})
    return {reader.name: reader.secret for reader in readers}


def make(folder, archive):
    (folder / "expected").mkdir(parents=True)
    os.chdir(folder)
    small = ["--patients", 8, "--frames", 10, "--size", 48, "--stimuli", 8, "--observers", 4]
    crohnlab("synthesize", "study", *small, "--exam", 60)
    expected = {}
    for kind, settings in KINDS.items():
        crohnlab("fit", *TINY, *MAPS, *settings, f"out={kind}")
        crohnlab("predict", kind, "study/gaze/stimuli", "--out", f"expected/{kind}.csv")
    stop_after_one_epoch("stopped", NIN)
    stop_after_one_epoch("stopped-glimpse", AGENT)
    crohnlab("sweep", *TINY, *NIN, "out=sweep", "sweep.seed=[0,1]", "sweep.family.depth=[1,2]")
    expected["table"] = crohnlab("table", "sweep")
    expected["complexity"] = crohnlab("complexity", "measure", "sweep")
    crohnlab("sanity", "nin", "--frames", 4, "--no-permutation")
    crohnlab("export", "classifier", "--out", "model.onnx")
    crohnlab("explain", "nin", "study/gaze/stimuli", "--out", "explained")
    crohnlab("gaze", "score", "study/gaze", "--maps", "explained", "--out", "expected/gaze.csv")
    crohnlab("screen", "study/exam.mpg", "--model", "model.onnx", "--out", "exam")
    expected["secrets"] = read_exam()
    crohnlab("review", "exam", "--export", "read-study")
    Path("expected/results.json").write_text(json.dumps(expected))
    for report in folder.rglob("report.html"):  # made again by `report`, and large
        report.write_text("")
    shutil.make_archive(str(archive.with_suffix("")), "zip", folder)


if __name__ == "__main__":
    make(Path(sys.argv[1]), Path(sys.argv[2]).absolute())
