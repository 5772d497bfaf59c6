"""Training beside the plain baseline. Usage: training.py CROHNIPI [--whole-fold]

ONEDNN_MAX_CPU_ISA=AVX2 makes a CPU with bfloat16 stand in for one without.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Measurement, crohnlab, python, report, report_ratio

from crohnlab.models.hardware import choose_device, choose_precision

HERE = Path(__file__).parent
MODELS = (("efficientnet_b0.ra_in1k", 160, 24), ("resnet34.tv_in1k", 320, 9))
WARM_UP_BATCHES = 4


def batch_times(run: Measurement) -> list[float]:
    return json.loads(run.output.splitlines()[-1])


def main(root: str, whole_fold: bool) -> None:
    device = choose_device()  # a GPU where there is one, for both sides
    report("Device", f"{device}, {choose_precision('auto', device)}")
    fit = ["--config", "quick", f"data.root={root}", "data.split=official", "data.folds=1"]
    with tempfile.TemporaryDirectory() as scratch:
        if whole_fold:
            epoch = python(HERE / "plain_training.py", root, *MODELS[1][:2])
            folders = [f"out={scratch}/run", f"data.cache_dir={scratch}/cache"]
            fold = crohnlab("fit", *fit, "model.freeze=3", *folders)
            report_ratio(
                "Time to a result, across models: a frozen quick fold against one ResNet34 epoch",
                epoch.seconds,
                fold.seconds,
                2,
            )
            report("Peak memory", f"{fold.gigabytes:.2f} GB against {epoch.gigabytes:.2f} GB")
            return
        for name, size, batches in MODELS:
            plain = python(HERE / "plain_training.py", root, name, size, batches)
            settings = [f"model.name={name}", f"data.size={size}", f"out={scratch}/{name}"]
            ours = python(HERE / "timed_fit.py", batches, *fit, *settings)
            steady = [statistics.mean(batch_times(run)[WARM_UP_BATCHES:]) for run in (plain, ours)]
            report_ratio(f"{name} at {size} px, 32 frames", *steady, 2)
            report("  peak memory", f"{ours.gigabytes:.2f} GB against {plain.gigabytes:.2f} GB")


if __name__ == "__main__":
    main(sys.argv[1], "--whole-fold" in sys.argv)
