"""Scoring saved predictions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from crohnlab.api.arguments import Location, TableOrPath, as_names, as_table, as_tables
from crohnlab.api.exams import evaluate_exams
from crohnlab.api.result import Result
from crohnlab.errors import UserError, listed

if TYPE_CHECKING:
    from crohnlab.files.sheets import TableSource


Models: TypeAlias = "TableOrPath | Sequence[TableOrPath]"


def evaluate(
    run_or_table: Models,
    against: "Models | None" = None,
    negative: str | None = None,
    *,
    labels: "TableOrPath | None" = None,
    columns: Mapping[str, str] | None = None,
    pattern: str | None = None,
    no_ids: bool = False,
    some_ids: bool = False,
    data: "TableOrPath | None" = None,
    map: Mapping[str, str] | None = None,
    by: str | Sequence[str] | None = None,
    per: str | None = None,
    truth: str | None = None,
    aggregate: str | None = None,
    cutoff: float | None = None,
    threshold: float | None = None,
    top_class: bool = False,
    sensitivity: float | None = None,
    specificity: float | None = None,
    device: str = "auto",
    trust_code: bool = False,
    reference: "TableOrPath | None" = None,
    out: Location | None = None,
    overwrite: bool = False,
) -> Result:
    """Score predictions, with 95% intervals over patients. Any table may be a DataFrame.

    Args:
        run_or_table: A run folder or a table of predictions. Several, or a folder of runs, count
            as the seeds of one recipe.
        against: The same for a second model, which adds a paired `comparison`.
        negative: The normal class, if its name does not show it.
        labels: A second table with the labels, or with further columns such as diagnoses.
        columns: The tables' own names for columns, as in `{"patient": "Patient No"}`.
        pattern: What the frames' paths say, as in `"{video}_{frame}.jpg"`.
        no_ids: Your word that nothing in the table names a patient.
        some_ids: Your word that only some frames of `data` have an id.
        data: A data set or manifest from elsewhere, for the run's networks to score.
        map: Sends each label of `data` to a class, to `"lesion"` or to `"skip"`.
        by: Columns to break the figures down by. `"age:40,60"` cuts numbers at those values.
        per: `"patient"` or `"video"`, to score those too, under `per_patient`.
        truth: The column of their diagnoses. `"diagnosis=Crohn"` also names the positive value.
        aggregate: Their score: `"max"` (the default), `"share"`, or the top frames as in `"top5"`.
        cutoff: The score from which a patient is flagged.
        threshold: Flag a frame when 1 - p(normal) is at least this, in place of the run's rule.
        top_class: Flag a frame when its most likely class is not normal, in place of that rule.
        sensitivity: What the operating point aims for.
        specificity: Where `sensitivity_at_specificity` is read. The default is 0.9.
        device: Where the networks run, with `data`.
        trust_code: Import the classes that the run's config names, with `data`.
        reference: A table of lesions, or `"consensus"`. The first argument then names screened
            exams, which are scored lesion by lesion, and only `map` and the next two options apply.
        out: With `reference`, a folder for the report and its tables.
        overwrite: Replace files in `out` that `evaluate` did not write.

    Example:
        >>> result = evaluate("runs/quick", by="site", per="patient", truth="diagnosis")
        >>> result["binary"]["auroc"]["low"], result["per_patient"]["sensitivity"]["value"]
    """
    given = dict(locals())
    sources = as_tables(run_or_table)
    if reference is not None:
        _refuse_options_for_frames(given)
        return evaluate_exams(_exam_folders(sources), reference, out, overwrite, map)
    if out is not None or overwrite:
        raise UserError("--out goes with --reference. To keep these figures, use --json > FILE.")
    _refuse_exams(sources)

    from crohnlab.runs import evaluation
    from crohnlab.runs.table_options import TableOptions

    options = evaluation.EvaluationOptions(
        against=[] if against is None else as_tables(against),
        negative=negative,
        tables=TableOptions(_source(labels), columns or {}, pattern, no_ids, some_ids),
        data=_source(data),
        map=map or {},
        by=as_names(by),
        per=per,
        truth=truth,
        aggregate=aggregate,
        cutoff=cutoff,
        threshold=threshold,
        top_class=top_class,
        sensitivity=sensitivity,
        specificity=specificity,
        device=device,
        trust_code=trust_code,
    )
    result = evaluation.evaluate(sources, options)
    return Result(result, result.blocks())


def _refuse_options_for_frames(given: Mapping[str, Any]) -> None:
    defaults = {"against": None, "negative": None, **(evaluate.__kwdefaults__ or {})}
    typed = [
        "--" + name.replace("_", "-")
        for name, default in defaults.items()
        if name not in ("reference", "out", "overwrite", "map")
        and repr(given[name]) != repr(default)
    ]
    if typed:
        raise UserError(f"--reference scores exams as they were screened. Remove {listed(typed)}.")


def _exam_folders(sources: "Sequence[TableSource]") -> list[Path]:
    if len(folders := [source for source in sources if isinstance(source, Path)]) < len(sources):
        raise UserError("--reference scores screened exams. Give their folders, not a table.")
    return folders


def _refuse_exams(sources: "Sequence[TableSource]") -> None:
    for folder in (source for source in sources if isinstance(source, Path) and source.is_dir()):
        from crohnlab.exam.cohort_folder import CohortFolder
        from crohnlab.exam.folder import ExamFolder

        if ExamFolder(folder).exists() or CohortFolder(folder).exists():
            raise UserError(
                f"{folder} is a screened exam or a cohort of them. Add --reference with a table of "
                "the lesions, or --reference consensus."
            )


def _source(table: "TableOrPath | None") -> "TableSource | None":
    return None if table is None else as_table(table)
