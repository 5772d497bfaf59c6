"""From a model to screened exams, their per-lesion results, and clinical scores."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from crohnlab.api.arguments import Location, TableOrPath, as_path, as_paths, as_table
from crohnlab.api.result import Result
from crohnlab.errors import INCOMPLETE

CONSENSUS = "consensus"


def export(
    run: Location,
    out: Location,
    fold: int | None = None,
    int8: bool = False,
    *,
    overwrite: bool = False,
    trust_code: bool = False,
    device: str = "auto",
) -> Result:
    """Write a run's model as one ONNX file, once it has been checked against the checkpoint.

    Args:
        run: The run's folder.
        out: The file to write, whose name ends in `.onnx`.
        fold: The fold to export. By default it is the run's final model if it has one, and
            otherwise the mean of its finished folds.
        int8: Quantise the model, unless that costs accuracy.
        overwrite: Replace a file that `export` did not write.
        trust_code: Import the classes that the run's config names, such as your own network.
        device: Where the checkpoints run, for the check and the operating curve.

    Returns:
        The model's card, with its `cross_validated` figures, `operating_curve` and `check`.

    Example:
        >>> export("runs/quick", "model.onnx", fold=1)["check"]["largest_difference"] < 0.001
        True
    """
    from crohnlab.runs.run import Run

    (folder := Run(as_path(run))).deployed_folds(fold)  # a mistake need not wait for torch

    from crohnlab.exam.exporting import export_run

    exported = export_run(folder, as_path(out), fold, int8, overwrite, trust_code, device)
    return Result(exported, exported.blocks(), [exported.out])


def screen(
    source: Location | Sequence[Location],
    model: Location,
    out: Location,
    whole_frame: bool = False,
    *,
    sensitivity: float | None = None,
    threshold: float | None = None,
    one_exam: bool = False,
    index: int | None = None,
    slurm: bool = False,
    wait: bool = False,
    overwrite: bool = False,
    trust_code: bool = False,
    device: str = "auto",
    **resources: Any,
) -> Result:
    """Score every frame of one exam or of a cohort, and rank the findings.

    Calling it again resumes, and changes the threshold without scoring anything again. A damaged
    video raises nothing, so look at `complete` in the result.

    Args:
        source: A video or a folder of frames. A list of them, or a path with `*`, is a cohort.
        model: An exported file, or a run's folder, which is then exported into `out`.
        out: The exam's folder. For a cohort it holds a folder for each exam, and `cohort.csv`.
        whole_frame: Keep the frames whole, with any text that is burned into them.
        sensitivity: Use the threshold that flagged this share of lesion frames in cross-validation.
        threshold: Flag frames from this lesion score, in place of the model's own rule.
        one_exam: Take a folder as one exam, though it has subfolders or several series of names.
        index: Screen only the cohort's exam at this position, from 0, so that jobs can share it.
        slurm: Submit one Slurm task for each exam of the cohort.
        wait: With `slurm`, return once the tasks have ended, with their results.
        overwrite: Replace a `cohort.csv` that has been edited.
        trust_code: Import the classes that a run's config names.
        device: `auto`, `cpu`, `cuda`, `cuda:N` or `mps`.
        **resources: What each task asks for: the fields of `crohnlab.sweeps.Resources`.

    Returns:
        For one exam, its counts, `first_findings` and `operating_point`. For a cohort, a row for
        each of its `exams`.

    Example:
        >>> exam = screen("exam.mpg", "model.onnx", "exam", sensitivity=0.95)
        >>> exam["complete"], exam["first_findings"][0]["class"]
        (True, 'AU')
    """
    from crohnlab.exam.cohort import screen_sources
    from crohnlab.exam.screener import ScreenSettings

    settings = ScreenSettings(
        as_path(model), whole_frame, one_exam, sensitivity, threshold, device, trust_code
    )
    if slurm:
        from crohnlab.sweeps.resources import Resources
        from crohnlab.sweeps.screening import submit_cohort

        needs = Resources(**resources)
        return Result(
            *submit_cohort(as_paths(source), as_path(out), settings, needs, wait, overwrite)
        )
    sources = as_path(source) if isinstance(source, str | PathLike) else as_paths(source)
    summary = screen_sources(sources, as_path(out), settings, index, overwrite)
    return Result(summary, summary.blocks(), summary.written, 0 if summary.complete else INCOMPLETE)


def evaluate_exams(
    exams: Location | Sequence[Location],
    reference: TableOrPath,
    out: Location | None = None,
    overwrite: bool = False,
    map: Mapping[str, str] | None = None,
) -> Result:
    """Score screened exams lesion by lesion. This is what `evaluate` does with a `reference`.

    Args:
        exams: Exam folders, or a cohort's folder.
        reference: A table with `exam`, `first_frame`, `last_frame` and `label`, or the word
            `consensus` for what the exams' readers settled on.
        out: A folder for the report, the curve and each lesion's outcome.
        overwrite: Replace files there that `evaluate` did not write.
        map: Sends a label of the table to a class, or to `"lesion"`, `"normal"` or `"skip"`.

    Returns:
        `lesions`, `sensitivity`, `false_findings_per_exam`, the `curve` between those two, and the
        per-patient figures. Intervals are over patients.
    """
    from crohnlab.exam import lesion_report

    if isinstance(reference, str) and reference == CONSENSUS:
        from crohnlab.review.reference import consensus_lesions

        lesions: Any = consensus_lesions
    else:
        lesions = as_table(reference)
    folder = None if out is None else as_path(out)
    results, written = lesion_report.evaluate_exams(
        as_paths(exams), lesions, folder, overwrite, map or {}
    )
    return Result(results, lesion_report.lesion_blocks(results), written)


def score_lewis(file: Location | Mapping[str, Any]) -> Result:
    """The Lewis score with its arithmetic, from a reader's descriptors.

    Args:
        file: A YAML or JSON file of the descriptors, or the descriptors themselves.

    Example:
        >>> stenosis = {"number": "single", "ulcerated": True, "traversed": True}
        >>> score_lewis({"stenosis": stenosis})["total"]
        2352
    """
    return _score("lewis", file)


def score_cecdai(file: Location | Mapping[str, Any]) -> Result:
    """The Capsule Endoscopy Crohn's Disease Activity Index with its arithmetic.

    Args:
        file: A YAML or JSON file of a reader's descriptors, or the descriptors themselves.

    Example:
        >>> score_cecdai({"distal": {"inflammation": 4, "extent": 2, "stricture": 1}})["total"]
        9
    """
    return _score("cecdai", file)


def _score(name: str, file: Location | Mapping[str, Any]) -> Result:
    from crohnlab.exam.descriptors import score_descriptors

    return Result(*score_descriptors(name, file if isinstance(file, Mapping) else as_path(file)))
