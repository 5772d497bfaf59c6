"""Screening many exams into one folder. Several jobs may share the work."""

import gc
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crohnlab.errors import Busy, UserError, check_range, counted, listed
from crohnlab.exam.cohort_folder import CohortFolder, CohortRow, expand_wildcards
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.record import SYNTHETIC_NOTE
from crohnlab.exam.report import ExamSummary
from crohnlab.exam.screener import Screener, ScreenSettings, screen_exam
from crohnlab.exam.screening import refuse_out_in_source
from crohnlab.exam.sources import open_source
from crohnlab.exam.wording import leak_note
from crohnlab.files.images import IMAGE_SUFFIXES, image_pages
from crohnlab.reporting.document import Block, Notes, Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CohortSummary:
    """What one `screen` command did: a row for each exam that it was to screen.

    Attributes:
        complete: Whether all of those were read to the end.
        method: Sentences on the decision rule and what it achieved in cross-validation.
    """

    complete: bool
    exams: list[CohortRow]
    synthetic: bool
    written: list[Path]
    notes: list[str] = field(default_factory=list)
    method: list[str] = field(default_factory=list)

    def blocks(self) -> list[Block]:
        """What the verb prints."""
        header = ["Exam", "State", "Frames", "Flagged", "Findings", "First finding"]
        rows = [
            [
                row.exam,
                row.state,
                *(
                    "" if size is None else f"{size:,}"
                    for size in (row.frames, row.flagged, row.findings)
                ),
                row.top_class or "",
            ]
            for row in self.exams
        ]
        title = counted(len(rows), "exam")
        return [Notes(self.notes), Table(title, header, rows, " ".join(self.method))]


def exam_names(sources: Sequence[Path]) -> list[str]:
    """A folder name for each source: its own, with its parents' in front if several share it."""
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100  (keeps links)
    if repeated := [path for path, times in Counter(paths).items() if times > 1]:
        raise UserError(f"{repeated[0]} is given twice. Give each exam once.")
    names = [path.name if path.is_dir() else path.stem for path in paths]
    for name, times in Counter(map(str.casefold, names)).items():
        if times > 1:
            namesakes = [at for at, other in enumerate(names) if other.casefold() == name]
            root = os.path.commonpath([paths[at].parent for at in namesakes])
            are_siblings = len({paths[at].parent for at in namesakes}) < times
            for at in namesakes:
                own = paths[at].name.replace(".", "-") if are_siblings else names[at]
                names[at] = "-".join([*paths[at].parent.relative_to(root).parts, own])
    if clashes := [name for name, times in Counter(map(str.casefold, names)).items() if times > 1]:
        raise UserError(f"Two of the exams would both be named '{clashes[0]}'. Rename one.")
    return names


def screen_sources(
    sources: Path | Sequence[Path],
    out: Path,
    settings: ScreenSettings,
    index: int | None = None,
    overwrite: bool = False,
) -> ExamSummary | CohortSummary:
    """One path is one exam, unless it has a wildcard, or `index` is given, or `out` is a cohort."""
    typed = [sources] if isinstance(sources, Path) else list(sources)
    paths = expand_wildcards(typed)
    if paths == [sources] and index is None and not CohortFolder(out).exists():
        return screen_exam(paths[0], out, settings)
    return screen_cohort(paths, out, settings, index, overwrite)


def screen_cohort(
    sources: Sequence[Path],
    out: Path,
    settings: ScreenSettings,
    index: int | None = None,
    overwrite: bool = False,
) -> CohortSummary:
    """Screen each source into `out/NAME`, or resume. An exam that fails does not stop the rest.

    Args:
        index: Screen only the source at this position, from 0, as one job of several does.
        overwrite: Replace `cohort.csv` even if it has been edited.
    """
    cohort, screener = prepare_cohort(sources, out, settings, index, overwrite)
    named = list(zip(exam_names(sources), sources, strict=True))
    rows, method = [], []
    for name, source in named if index is None else [named[index]]:
        try:
            summary = screener.screen(open_source(source, settings.one_exam), cohort.exam(name))
            row, method = _row(name, summary), summary.method
        except Busy as error:
            row = CohortRow(name, problem=str(error))
        except Exception as error:  # a decoder can fail on a bad file in any way
            cause = (
                str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            )
            row = CohortRow(name, "failed", problem=cause)
        log.info("%s: %s.", name, row.state)
        cohort.update([row], overwrite)
        rows.append(row)
        gc.collect()  # the report's figure is a cycle, which would keep much of the exam alive
    synthetic = screener.model.card.synthetic
    complete = all(row.state == "complete" for row in rows)
    return CohortSummary(complete, rows, synthetic, [cohort.table], _notes(rows, synthetic), method)


def prepare_cohort(
    sources: Sequence[Path],
    out: Path,
    settings: ScreenSettings,
    index: int | None = None,
    overwrite: bool = False,
) -> tuple[CohortFolder, Screener]:
    """Check the choices, export a run, and list every exam as waiting. Nothing is screened yet."""
    if not sources:
        raise UserError("There is no exam to screen. Give videos, or folders of frames.")
    check_range("--index", index, 0, len(sources) - 1)
    _refuse_single_frames(sources)
    names = exam_names(sources)
    if ExamFolder(out).exists():
        raise UserError(f"{out} holds a single exam. Choose another folder with --out.")
    for source in sources:
        refuse_out_in_source(out, source)
    cohort, screener = CohortFolder(out), Screener(settings, out)
    cohort.update([CohortRow(name) for name in names], overwrite)
    return cohort, screener


def _refuse_single_frames(sources: Sequence[Path]) -> None:
    """`frames/*.jpg` would make an exam of each frame. A TIFF of many pages may well be one."""
    images = [path for path in sources if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()]
    for image in images:
        try:
            is_single = len(image_pages(image)) == 1
        except UserError:  # its row of the cohort will say so
            continue
        if is_single:
            raise UserError(
                f"{image} is a single frame, and would be screened as an exam of its own. If it is "
                f"part of an exam, give its folder, {image.parent}. Otherwise leave it out."
            )


def _row(name: str, summary: ExamSummary) -> CohortRow:
    top = summary.first_findings[0] if summary.first_findings else None
    return CohortRow(
        exam=name,
        state="complete" if summary.complete else "incomplete",
        frames=summary.frames,
        flagged=summary.flagged,
        findings=summary.findings,
        top_class=top.label if top else None,
        top_score=round(top.score, 6) if top else None,
        threshold=summary.threshold,
        unlike_training=summary.unlike_training,
        trained_on=True if summary.leaks else None,
        problem=" ".join(summary.problems),
    )


def _notes(rows: Sequence[CohortRow], synthetic: bool) -> list[str]:
    notes = [f"{row.exam}: {row.state}. {row.problem}" for row in rows if row.state != "complete"]
    if trained_on := [row.exam for row in rows if row.trained_on]:
        notes.append(leak_note(trained_on))
    if unlike := [row.exam for row in rows if row.unlike_training]:
        notes.append(
            "These exams look unlike the frames that the model learned from, so the "
            f"cross-validated figures may not hold for them: {listed(unlike)}."
        )
    return [*notes, SYNTHETIC_NOTE] if synthetic else notes
