"""A cohort's exams as the tasks of a Slurm array."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crohnlab.errors import INCOMPLETE, listed
from crohnlab.exam.cohort import prepare_cohort
from crohnlab.exam.cohort_folder import CohortRow, expand_wildcards
from crohnlab.exam.screener import ScreenSettings
from crohnlab.files.digests import digest
from crohnlab.reporting.document import Block, Notes
from crohnlab.sweeps import slurm
from crohnlab.sweeps.resources import Resources


@dataclass(frozen=True)
class CohortSubmission(slurm.Submission):
    """What was handed to Slurm, and each exam's state when the command returned."""

    exams: list[CohortRow]


def submit_cohort(
    sources: Sequence[Path],
    out: Path,
    settings: ScreenSettings,
    resources: Resources,
    wait: bool = False,
    overwrite: bool = False,
) -> tuple[CohortSubmission, list[Block], list[Path], int]:
    """Submit one task for each exam. A run is exported here, once, and not by every task.

    A task whose exam is finished only applies the threshold again, which takes a moment.

    Returns:
        The submission, what to print, the files written, and the exit status.
    """
    slurm.require_slurm()
    paths = [path.absolute() for path in expand_wildcards(list(sources))]
    out, gpus = out.absolute(), resources.gpus or 0
    cohort, _ = prepare_cohort(paths, out, replace(settings, device="cpu"), overwrite=overwrite)
    # A task that holds a GPU must fail without one.
    device = "cuda" if gpus and settings.device == "auto" else settings.device
    options = {
        "model": settings.model.absolute(),
        "out": out,
        "device": device,
        "sensitivity": settings.sensitivity,
        "threshold": settings.threshold,
    }
    flags = {"whole-frame": settings.whole_frame, "one-exam": settings.one_exam}
    words = [
        "screen",
        *map(str, paths),
        *(f"--{name}={value}" for name, value in options.items() if value is not None),
        *(f"--{name}" for name, is_set in flags.items() if is_set),
    ]
    folder = out / ".slurm" / digest([*words, resources])[:10]  # hidden: no exam has such a name
    script = slurm.write_script(folder, words, range(len(paths)), resources, gpus)
    arrays = slurm.submit(script, len(paths), resources, wait)
    submission = CohortSubmission(len(paths), arrays, script, cohort.rows())
    unfinished = [row.exam for row in submission.exams if row.state != "complete"] if wait else []
    notes = [f"Not complete: {listed(unfinished)}. {cohort.table} says why."] if unfinished else []
    status = INCOMPLETE if unfinished else 0
    return submission, [submission.sentence(), Notes(notes)], [script, cohort.table], status
