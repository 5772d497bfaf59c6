"""From a model to a screened exam."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from crohnlab.api.arguments import Location, as_path
from crohnlab.errors import UserError

if TYPE_CHECKING:
    pass

__all__: list[str] = ["export", "screen"]


def export(
    run: Location, out: Location, fold: int | None = None, int8: bool = False
) -> dict[str, Any]:
    """Write one checked ONNX file. Gives its card, and under `check` the comparison."""
    from crohnlab.runs.run import Run

    (folder := Run(as_path(run))).chosen_folds(fold)
    if as_path(out).suffix.lower() != ".onnx":
        raise UserError(f"{out} is not an ONNX file's name. End it with .onnx.")

    from crohnlab.exam.export import export

    return export(folder, as_path(out), fold, int8) | {"out": as_path(out)}


def screen(
    source: Location, model: Location, out: Location, whole_frame: bool = False
) -> dict[str, Any]:
    """Screen a video or a folder of frames, or resume. Look at `complete` in what it gives."""
    from crohnlab.exam.folder import ExamFolder
    from crohnlab.exam.report import ScreenedExam, write_outputs
    from crohnlab.exam.screening import claim, screen
    from crohnlab.exam.sources import open_source

    frames, folder = open_source(as_path(source)), ExamFolder(as_path(out))
    with claim(folder, frames.path):
        screen(frames, _exported(as_path(model), folder), folder, whole_frame)
        return write_outputs(ScreenedExam(folder))


def _exported(model: Path, exam: Any) -> Any:
    """An exported file; or a run, which is exported into the exam's folder once."""
    from crohnlab.exam.model import ExportedModel, weights_digest
    from crohnlab.runs.run import Run

    if not model.is_dir():
        return ExportedModel(model)
    weights = weights_digest(Run(model).finished_folds())
    if not exam.model.exists() and not exam.exists():
        export(model, exam.model)
    if not exam.model.exists() or (found := ExportedModel(exam.model)).card.weights != weights:
        raise UserError(
            f"{exam.path} holds another model's work. Choose another folder with --out."
        )
    return found
