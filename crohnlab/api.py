"""The Python interface, for notebooks and scripts. Each function does what its verb does."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crohnlab.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

Location = str | PathLike[str]


def fit(config: Location, *overrides: str) -> dict[str, Any]:
    """Train a recipe with `key=value` overrides, or resume it. Gives its metrics."""
    from crohnlab.config.loading import load_config

    settings = load_config(str(config), overrides)

    from crohnlab.training.fit import fit

    metrics = fit(settings)
    return metrics and metrics | {"report": Path(settings.out) / "report.html"}


def evaluate(
    run_or_table: Location, against: Location | None = None, negative: str | None = None
) -> dict[str, Any]:
    """Metrics with intervals, and with `against` a paired comparison."""
    from crohnlab.runs.comparison import compare
    from crohnlab.runs.metrics import saved_metrics
    from crohnlab.runs.predictions import load_predictions

    metrics = saved_metrics(tested := load_predictions(_path(run_or_table), negative))
    if against is not None:
        metrics["comparison"] = compare([tested], [load_predictions(_path(against), negative)])
    return metrics


def predict(
    model: Location,
    images: Location | Sequence[Location],
    fold: int | None = None,
    dihedral: bool | None = None,
) -> "pd.DataFrame":
    """A row of probabilities for each image, from a run folder or an exported file."""
    from crohnlab.files.images import collect_images
    from crohnlab.runs.run import RunFolder

    found = collect_images(
        [*map(_path, [images] if isinstance(images, str | PathLike) else images)]
    )
    if _path(model).is_file():
        if fold is not None:
            raise UserError(f"{model} has its folds built in. Choose the fold when you export.")
        from crohnlab.exam.model import ExportedModel

        return ExportedModel(_path(model)).predict(found, bool(dihedral))
    (run := RunFolder(_path(model))).chosen_folds(fold)

    from crohnlab.runs.ensemble import predict_images

    return predict_images(run, found, fold, dihedral)


def export(
    run: Location, out: Location, fold: int | None = None, int8: bool = False
) -> dict[str, Any]:
    """Write one checked ONNX file. Gives its card, and under `check` the comparison."""
    from crohnlab.runs.run import RunFolder

    (folder := RunFolder(_path(run))).chosen_folds(fold)
    if _path(out).suffix.lower() != ".onnx":
        raise UserError(f"{out} is not an ONNX file's name. End it with .onnx.")

    from crohnlab.exam.export import export

    return export(folder, _path(out), fold, int8) | {"out": _path(out)}


def screen(
    source: Location, model: Location, out: Location, whole_frame: bool = False
) -> dict[str, Any]:
    """Screen a video or a folder of frames, or resume. Look at `complete` in what it gives."""
    from crohnlab.exam.folder import ExamFolder
    from crohnlab.exam.report import ScreenedExam, write_outputs
    from crohnlab.exam.screening import claim, screen
    from crohnlab.exam.sources import open_source

    frames, folder = open_source(_path(source)), ExamFolder(_path(out))
    with claim(folder, frames.path):
        screen(frames, _exported(_path(model), folder), folder, whole_frame)
        return write_outputs(ScreenedExam(folder))


def _exported(model: Path, exam: Any) -> Any:
    """An exported file; or a run, which is exported into the exam's folder once."""
    from crohnlab.exam.model import ExportedModel, weights_digest
    from crohnlab.runs.run import RunFolder

    if not model.is_dir():
        return ExportedModel(model)
    weights = weights_digest(RunFolder(model).finished_folds())
    if not exam.model.exists() and not exam.exists():
        export(model, exam.model)
    if not exam.model.exists() or (found := ExportedModel(exam.model)).card.weights != weights:
        raise UserError(
            f"{exam.path} holds another model's work. Choose another folder with --out."
        )
    return found


def _path(location: Location) -> Path:
    return Path(location).expanduser()
