"""Training beside the plain baseline. Usage: training.py CROHNIPI [--whole-fold]

ONEDNN_MAX_CPU_ISA=AVX2 makes a CPU with bfloat16 stand in for one without.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from measure import Measurement, crohnlab, python, report, report_ratio

from crohnlab.models.hardware import choose_device, has_native_bf16

HERE = Path(__file__).parent
MODELS = (("efficientnet_b0.ra_in1k", 160, 24), ("resnet34.tv_in1k", 320, 9))
WARM_UP_BATCHES = 4


def batch_times(run: Measurement) -> list[float]:
    return json.loads(run.output.splitlines()[-1])


def main(root: str, whole_fold: bool) -> None:
    device = choose_device()
    target = 2 if device.type != "cpu" else 3 if has_native_bf16(device) else 1.3
    fit = ["--config", "quick", f"data.root={root}", "data.split=official", "data.folds=1"]
    with tempfile.TemporaryDirectory() as scratch:
        if whole_fold:
            epoch = python(HERE / "plain_training.py", root, *MODELS[1][:2])
            fold = crohnlab("fit", *fit, f"out={scratch}/run", f"data.cache_dir={scratch}/cache")
            report_ratio(
                "A whole quick fold, against one plain ResNet34 epoch",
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
            report_ratio(f"{name} at {size} px, 32 frames", *steady, target)
            report("  peak memory", f"{ours.gigabytes:.2f} GB against {plain.gigabytes:.2f} GB")


if __name__ == "__main__":
    main(sys.argv[1], "--whole-fold" in sys.argv)
