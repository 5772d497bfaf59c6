"""Verbs that take a model to an exam."""

from argparse import Namespace
from pathlib import Path

from crohnlab import api
from crohnlab.api.result import Result
from crohnlab.cli.verbs import Verbs
from crohnlab.errors import UserError
from crohnlab.reporting.document import Rows, Table, percent

INCOMPLETE = 3
MEASURES = {"accuracy": "Lesion or normal", "sensitivity": "Sensitivity", "class_accuracy": "Class"}


def register(verbs: Verbs) -> None:
    parser = verbs.add("export", export)
    parser.add_argument("run_folder", type=Path, metavar="RUN")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--fold", type=int, help="one fold's model, not the mean of all")
    parser.add_argument("--int8", action="store_true", help="quantise, if accuracy holds")

    parser = verbs.add("screen", screen)
    parser.add_argument("source", type=Path, metavar="VIDEO_OR_FOLDER")
    parser.add_argument("--model", type=Path, required=True, help="an exported file or a run")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--whole-frame", action="store_true", help="crop and mask nothing")

    scores = verbs.family("score", "A clinical score from a reader's descriptors.")
    for verb in (lewis, cecdai):
        scores.add(verb.__name__, verb).add_argument("file", type=Path, help="YAML or JSON")


def export(arguments: Namespace) -> Result:
    """A run's model as one checked ONNX file, which needs no torch."""
    found = api.export(arguments.run_folder, arguments.out, arguments.fold, arguments.int8)
    check = found["check"]
    rows: Rows = [
        [title, percent(check["checkpoint"][name]), percent(check["exported"][name])]
        for name, title in MEASURES.items()
        if name in check["checkpoint"]
    ]
    title = f"Percent right on {check['held_out_frames']:,} held-out frames, in one orientation"
    note = f"The largest difference in a probability is {check['largest_difference']:.2g}."
    table = Table(title, ["", "Checkpoint", "Exported"], rows, note)
    return Result(found, [table if rows else note], [arguments.out])


def screen(arguments: Namespace) -> Result:
    """Score every frame of an exam, and rank its findings. Running it again resumes."""
    found = api.screen(arguments.source, arguments.model, arguments.out, arguments.whole_frame)

    from crohnlab.exam.report import summary_blocks

    status = 0 if found["complete"] else INCOMPLETE
    return Result(found, summary_blocks(found), found["written"], status)


def lewis(arguments: Namespace) -> Result:
    """The Lewis score, with its arithmetic."""
    return _score("lewis", arguments.file)


def cecdai(arguments: Namespace) -> Result:
    """The Capsule Endoscopy Crohn's Disease Activity Index, with its arithmetic."""
    return _score("cecdai", arguments.file)


def _score(name: str, path: Path) -> Result:
    from crohnlab.config.yaml_text import read_yaml
    from crohnlab.exam.clinical_scores import SCORES
    from crohnlab.reporting.document import Notes

    if not path.read_bytes().strip():
        raise UserError(f"{path} is empty. For an exam with no finding, write {{}} in it.")
    descriptors = read_yaml(path)
    try:
        score = SCORES[name](descriptors)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    category = f", {score['category']}" if score["category"] else ""
    return Result(score, [Notes(score["arithmetic"]), f"Score: {score['total']}{category}."])
