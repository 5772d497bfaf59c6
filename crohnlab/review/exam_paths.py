"""From the paths that a user gives to the exams that are to be read."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from crohnlab.errors import UserError, listed
from crohnlab.exam.cohort_folder import CohortFolder, begun_exams, expand_wildcards, finished_exams
from crohnlab.exam.folder import ExamFolder

log = logging.getLogger(__name__)


def find_exams(
    paths: Sequence[Path],
    out: Path | None = None,
    whole_frame: bool = False,
    one_exam: bool = False,
    prepare: bool = False,
) -> Iterator[ExamFolder]:
    """The exams that paths stand for: an exam, a folder of exams, or a video or images.

    A video or a folder of images is kept, masked, in `out` or else in `NAME-review` beside it.
    With `prepare`, that folder is made if it is not there yet.
    """
    sources = 0
    for path in expand_wildcards(paths):
        if path.name in CohortFolder.OWN_FILES and CohortFolder(path.parent).exists():
            continue  # `cohort/*` gives these too
        if ExamFolder(path).exists():
            yield ExamFolder(path)
        elif inside := begun_exams(path):
            yield from _ready(inside)
        else:
            if (sources := sources + 1) > 1 and out:
                raise UserError("--out holds one exam. Leave it out, or give one video at a time.")
            folder = out or path.resolve().with_name(f"{path.resolve().name}-review")
            if prepare:
                from crohnlab.exam.screening import prepare_exam  # it loads the video decoder

                prepare_exam(path, folder, whole_frame, one_exam)
            elif not ExamFolder(folder).exists():
                raise UserError(f"{path} is not an exam. Give the folder that `screen` wrote.")
            yield ExamFolder(folder)
    if not sources and (out or whole_frame or one_exam):
        raise UserError(
            "--out, --one-exam and --whole-frame are for a video or images. Leave them out here."
        )


def _ready(exams: list[ExamFolder]) -> list[ExamFolder]:
    """One interrupted exam must not keep readers from the rest of its cohort."""
    ready = finished_exams(exams)
    if ready and (others := [exam.path for exam in exams if exam not in ready]):
        log.warning("Left out, since their screening has not finished: %s.", listed(others))
    return ready or exams
