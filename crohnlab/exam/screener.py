"""A model with the user's choices, which takes a source to a finished exam with its report."""

from dataclasses import dataclass, replace
from pathlib import Path

from crohnlab.errors import UserError, check_range
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.model import ExportedModel, weights_digest
from crohnlab.exam.operating import OperatingPoint, point_for_sensitivity, point_near
from crohnlab.exam.overlap import find_leaks, learned_frames
from crohnlab.exam.report import ExamSummary, write_outputs
from crohnlab.exam.runtime import check_device
from crohnlab.exam.screened import ScreenedExam
from crohnlab.exam.screening import claim, refuse_out_in_source, screen
from crohnlab.exam.source import Source
from crohnlab.exam.sources import open_source
from crohnlab.files.privacy import lock_file
from crohnlab.runs.run import Run


@dataclass(frozen=True)
class ScreenSettings:
    """The choices of `screen`, which `crohnlab.api.screen` explains."""

    model: Path
    whole_frame: bool = False
    one_exam: bool = False
    sensitivity: float | None = None
    threshold: float | None = None
    device: str = "auto"
    trust_code: bool = False

    def __post_init__(self) -> None:
        check_range("--sensitivity", self.sensitivity, 0.01, 1)
        check_range("--threshold", self.threshold, 0, 1)
        if self.sensitivity is not None and self.threshold is not None:
            raise UserError(
                "--sensitivity chooses the threshold. Give it or --threshold, not both."
            )
        check_device(self.device)


class Screener:
    """Screens any number of exams with one model. A run is exported once, into `home`."""

    def __init__(self, settings: ScreenSettings, home: Path) -> None:
        self.settings = settings
        is_run = settings.model.is_dir()
        self.model = _exported(settings, home) if is_run else _file(settings.model, settings.device)
        if self.model.card.negative is None:
            raise UserError(
                f"{settings.model} has no normal class, so it cannot flag frames. Train it with "
                "data.negative set."
            )
        self.threshold, self.achieved = self._operating_point()
        run = Run(settings.model) if is_run else None
        self._learned = None if run is None else learned_frames(run, run.deployed_folds(None))

    def screen(self, source: Source, exam: ExamFolder) -> ExamSummary:
        """Score the frames that are not stored yet, then flag them all and write the report."""
        with claim(exam, source.path):
            record = screen(source, self.model, exam, self.settings.whole_frame)
            scores, usual, unlikeness = exam.scores(), self.model.usual_frames, None
            if usual:
                lesion_scores = 1 - scores.probabilities[:, self.model.card.negative_index]
                unlikeness = usual.unlikeness(scores.embeddings, lesion_scores)
            leaks = find_leaks(source, self.model.training_marks, self._learned)
            exam.write_record(
                replace(
                    record,
                    card=self.model.card,
                    threshold=self.threshold,
                    achieved=self.achieved,
                    unlikeness=unlikeness,
                    leaks=list(dict.fromkeys([*record.leaks, *leaks])),
                )
            )
            return write_outputs(ScreenedExam(exam, scores), self.model.device)

    def _operating_point(self) -> tuple[float | None, OperatingPoint | None]:
        """The threshold that replaces the model's own rule, and what the rule in force achieved."""
        curve, figures = self.model.curve, self.model.card.cross_validated
        if self.settings.sensitivity is not None:
            if not curve:
                raise UserError(
                    f"{self.model.path} carries no cross-validated curve, so --sensitivity cannot "
                    "choose a threshold. Export the run again and give that file, or use "
                    "--threshold."
                )
            point = point_for_sensitivity(curve, self.settings.sensitivity)
            return point.threshold, point
        if (threshold := self.settings.threshold) is not None:
            return float(threshold), point_near(curve, threshold) if curve else None
        return None, figures.point if figures else None


def screen_exam(source: Path, out: Path, settings: ScreenSettings) -> ExamSummary:
    """Screen one video or folder of frames into the folder `out`, or resume."""
    frames = open_source(source, settings.one_exam)
    refuse_out_in_source(out, source)
    return Screener(settings, out).screen(frames, ExamFolder(out))


def _file(path: Path, device: str) -> ExportedModel:
    if not path.is_file():
        raise UserError(f"--model {path} is missing. Give an exported file, or a run's folder.")
    return ExportedModel(path, device)


def _exported(settings: ScreenSettings, home: Path) -> ExportedModel:
    run, folder = Run(settings.model), ExamFolder(home)
    weights = weights_digest(run.deployed_folds(None))
    refusal = UserError(f"{home} holds another model's work. Choose another folder with --out.")
    if folder.exists() and getattr(folder.read_record().card, "weights", None) != weights:
        raise refusal
    with lock_file(home / ".export.lock"):  # jobs that share a cohort wait for the first
        if not folder.model.exists():
            from crohnlab.exam.exporting import export_run  # only this needs torch

            export_run(run, folder.model, trust_code=settings.trust_code)
    if (model := ExportedModel(folder.model, settings.device)).card.weights != weights:
        raise refusal
    return model
