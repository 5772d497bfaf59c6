"""Every verb, and the Python interface, on a synthetic study and on one ten times its size.

The network is the demo's tiny one, so these are the costs around the network.
"""

import shlex
import sys
import tempfile
from pathlib import Path

from measure import crohnlab, python

COMMANDS = """
synthesize {d}/s --size 64 --seed 7 --frames {frames} --stimuli {stimuli} --exam {exam}
audit --config demo data.root={d}/s
labels {d}/s/readings.csv --out {d}/labels.csv
agreement {d}/s/readings.csv
fit {fit} out={d}/run data.holdout=0.1 model.keep_initial=true
sweep {fit} out={d}/sweep sweep.seed=[0,1] data.folds=1
table {d}/sweep
report {d}/run
evaluate {d}/run --by patient
predict {d}/run {d}/s/images --out {d}/p.csv
explain {d}/run {d}/s/gaze/stimuli --out {d}/maps
stability {d}/run --frames {stimuli}
sanity {d}/run --frames {stimuli} --no-permutation
gaze score {d}/s/gaze --maps {d}/maps --out {d}/scores.csv
gaze analyze {d}/s/gaze --maps {d}/maps --out {d}/gaze
gaze masks {d}/s/gaze --out {d}/masks
gaze power {d}/scores.csv --simulations {stimuli}
mixed {d}/scores.csv --formula 'nss ~ group * source + (1|observer) + (1|image)'
complexity measure {d}/run
complexity rank {d}/run/complexity.csv --bootstrap {stimuli}
export {d}/run --out {d}/model.onnx
predict {d}/model.onnx {d}/s/images --out {d}/p.csv
screen {d}/s/exam.mpg --model {d}/model.onnx --out {d}/exam
api.evaluate('{d}/run')
api.predict('{d}/model.onnx', '{d}/s/images')
"""


def run_all(folder: Path, scale: int) -> list[tuple[str, str]]:
    fit = f"--config demo data.root={folder}/s data.cache_dir={folder}/cache trainer.max_epochs=1"
    sizes = {"frames": 20 * scale, "stimuli": 20 * scale, "exam": 1000 * scale}
    found = []
    for line in COMMANDS.format(d=folder, fit=fit, **sizes).strip().splitlines():
        if line.startswith("api."):
            name, run = line.split("(")[0], python("-c", f"from crohnlab import api; {line}")
        else:
            words = shlex.split(line)
            name = " ".join(word for word in words[:2] if word.isalpha())
            name, run = name + " (exported)" * words[1].endswith(".onnx"), crohnlab(*words)
        found.append((name, str(run)))
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        small, large = (run_all(folder / str(scale), scale) for scale in (1, 10))
    print(f"{'':20}{'400 frames, 20 stimuli':26}ten times that")
    for (name, first), (_, second) in zip(small, large, strict=True):
        print(f"{name:20}{first:26}{second}")
