"""Every verb, on a synthetic study and on one ten times its size. Then functions.py.

The small study has 200 frames, 10 stimuli, a video of 250 frames, 2 short exams, tables of 5,000
predictions and of 48 models, and 24,000 samples of gaze. The network is the demo's tiny one, so
these are the costs around the network. `complexity fetch` is only a download, and is left out.

A command is timed from start to exit, and a reading app until it is ready to serve. Those marked *
start with torch already imported, and commands.py says what that takes.

Usage: verbs.py [FOLDER [NAME ...]]. FOLDER keeps the files, so that some names can be run again.
"""

import io
import multiprocessing
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

from growth import report_growth
from measure import Measurement, called, in_new_process, python

FIT = "--config demo data.root=study data.cache_dir=cache data.size=32 trainer.max_epochs=1"
TRACKER = "--stimuli study/gaze/stimuli --screen 1920x1080 --pixels-per-degree 8"
COMMANDS = {
    "synthesize": "study --size 64 --seed 11 --frames 20 --patients {patients} --stimuli {stimuli} "
    "--exam {video} --cohort {exams}",
    "audit": "--config demo data.root=study --out splits.csv",
    "labels": "study/readings.csv --out labels.csv",
    "agreement": "study/readings.csv",
    "fit": f"{FIT} out=run data.folds=1,2 data.holdout=0.1 model.keep_initial=true",
    "sweep": f"{FIT} out=sweep sweep.optim.lr=[1e-3,5e-3] data.folds=1",
    "table": "sweep",
    "dashboard": "--entity nobody --dry-run",
    "report": "run",
    "report, with --paper": "run --by site --paper paper",
    "evaluate": "first.csv --against second.csv",
    "evaluate, by site and patient": "first.csv --by site --per patient --truth crohns",
    "predict*": "run study/images --out predicted.csv --fold 1",
    "explain*": "run study/gaze/stimuli --out maps",
    "stability*": "run --frames {stimuli}",
    "sanity*": "run --frames {stimuli} --no-permutation",
    "gaze import, samples": f"tracker/*.csv --out samples {TRACKER} --coordinates screen-pixels",
    "gaze import, EyeLink": f"tracker/*.asc --out eyelink {TRACKER}",
    "gaze score": "study/gaze --maps maps --out scores.csv",
    "gaze analyze": "study/gaze --maps maps --out analysis",
    "gaze masks": "study/gaze --out masks",
    "gaze power": "scores.csv --simulations {simulations} --observers 10 20 --images 50",
    "mixed": "scores.csv --formula 'nss ~ group * source + (1|observer) + (1|image)'",
    "complexity measure*": "run",
    "complexity rank": "models.csv --axes lr depth width --repeat seed --bootstrap 100",
    "export*": "run --out model.onnx --fold 1",
    "predict, exported": "model.onnx study/images --out predicted.csv",
    "screen": "study/exam.mpg --model model.onnx --out exam",
    "screen, a cohort": "study/cohort/*.mpg --model model.onnx --out cohort",
    "evaluate, lesions": "cohort --reference study/lesions.csv --out per-lesion",
    "score lewis": "lewis.yaml",
    "score cecdai": "cecdai.yaml",
    "review": "cohort --paired a b c --annotate expert --port 0",
    "review, with --export": "cohort --export read-study",
    "review, with --reports": "cohort --reports reports",
    "reader-study": "cohort --reference study/lesions.csv",
    "ranking serve": "ranking --maps maps --images study/gaze/stimuli --readers a b c --port 0",
    "ranking results": "ranking",
}
SIZES = {"patients": 10, "stimuli": 10, "video": 250, "exams": 2, "simulations": 10}
# What is written after a command, untimed, for those that follow it.
THEN = {
    "synthesize": "write_tables(Path(), {scale})",
    "review": "read_the_cohort(Path())",
    "ranking serve": "rank_the_maps(Path())",
}
UNTIL_READY = "import sys; from crohnlab.cli.main import parse; a = parse(sys.argv[1:]); a.run(a)"
SERVERS = ("review", "ranking serve")
HERE = Path(__file__).resolve().parent


def verb_of(name: str) -> list[str]:
    return name.split(",")[0].rstrip("*").split()


def with_torch_loaded(words: list[str]) -> Measurement:
    from crohnlab.cli.main import main

    def command() -> None:
        if main(words):
            raise RuntimeError(log.getvalue())

    with redirect_stdout(io.StringIO()), redirect_stderr(log := io.StringIO()):
        return called(command)


def run(folder: Path, name: str, scale: int) -> Measurement:
    (folder / str(scale)).mkdir(parents=True, exist_ok=True)
    line = COMMANDS[name].format(**{key: size * scale for key, size in SIZES.items()})
    with chdir(folder / str(scale)):
        words = verb_of(name)
        for word in shlex.split(line):
            words += sorted(map(str, Path().glob(word))) if "/*." in word else [word]
        if name.endswith("*"):
            return in_new_process("forkserver", with_torch_loaded, words)
        measured = python(*(("-c", UNTIL_READY) if name in SERVERS else ("-m", "crohnlab")), *words)
        if name in THEN:
            imports = f"import sys; sys.path.append({str(HERE)!r}); from verb_inputs import *"
            python("-c", f"{imports}; {THEN[name].format(scale=scale)}")
        return measured


def main(folder: Path, names: list[str]) -> None:
    multiprocessing.set_forkserver_preload(["crohnlab.models.classifier"])
    report_growth(names or COMMANDS, partial(run, folder), "Peak GB")
    if not names:
        subprocess.run([sys.executable, HERE / "functions.py", folder], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve(), sys.argv[2:])
