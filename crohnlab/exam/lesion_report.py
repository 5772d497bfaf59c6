"""The tables, figures and files of `evaluate --reference`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from crohnlab.errors import counted, listed
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.lesion_results import LesionOutcome, LesionResults, ReadingPoint, lesion_results
from crohnlab.exam.reference import read_reference, screened_exams
from crohnlab.files.outputs import own_outputs
from crohnlab.files.plain import to_plain
from crohnlab.files.sheets import TableSource, write_csv
from crohnlab.reporting.document import (
    Block,
    Figure,
    Notes,
    Rows,
    Section,
    Table,
    count,
    number,
    percent,
)
from crohnlab.reporting.html import write_html
from crohnlab.reporting.plots import drawing

OUTPUTS = ("per_lesion.csv", "curve.csv", "report.html")
TERMS = (
    "A lesion is found when a finding has a frame in it. A finding is false when none of its "
    "frames is in a lesion. The 95% intervals are over patients."
)


def evaluate_exams(
    paths: Sequence[Path],
    reference: TableSource | Callable[[Sequence[ExamFolder]], pd.DataFrame],
    out: Path | None = None,
    overwrite: bool = False,
    mapping: Mapping[str, str] | None = None,
) -> tuple[LesionResults, list[Path]]:
    """The results of exam or cohort folders, and the files that were written into `out`.

    Args:
        reference: A lesion list, or a function that makes one from the exams' readings.
        mapping: What the labels are that the model does not know, as `read_reference` takes it.
    """
    exams, unscreened = screened_exams(paths)
    table = reference if isinstance(reference, Path | pd.DataFrame) else reference(exams)
    written = [out / name for name in OUTPUTS] if out else []
    with own_outputs("evaluate", written, overwrite, inputs=[table]):
        results = lesion_results(exams, read_reference(table, exams, unscreened, mapping))
        if unscreened:
            note = (
                f"INCOMPLETE: these exams are not screened, and are left out: {listed(unscreened)}."
            )
            results = replace(results, complete=False, notes=[note, *results.notes])
        if written:
            _write(results, *written)
    return results, written


def lesion_blocks(results: LesionResults) -> list[Block]:
    """The results as a sentence, notes and tables."""
    return [_headline(results), *_details(results)]


def _headline(results: LesionResults) -> str:
    leak = " The model learned from some of these exams." if results.trained_on else ""
    return (
        f"In {counted(results.exams, 'exam')} of {counted(results.patients, 'patient')}, the "
        f"findings reach {results.found:,} of {counted(results.lesions, 'lesion')}, with "
        f"{counted(results.false_findings, 'false finding')} among {results.findings:,}.{leak}"
    )


def _details(results: LesionResults) -> list[Block]:
    overall: Rows = [
        ["Lesions found, %", percent(results.sensitivity)],
        ["Lesions that hold a finding's picture, %", percent(results.shown_sensitivity)],
        ["Lesions found with their own class, %", percent(results.named_sensitivity)],
        ["Patients with lesions in whom one is found, %", percent(results.patient_sensitivity)],
        ["Patients without lesions who have no finding, %", percent(results.patient_specificity)],
        ["False findings an exam", number(results.false_findings_per_exam, ".1f")],
    ]
    by_class: Rows = [
        [label, count(result.lesions), count(result.found), percent(result.sensitivity)]
        for label, result in results.by_class.items()
    ]
    by_budget: Rows = [
        [
            f"The first {point.first_findings:,}" if point.first_findings else "All",
            percent(point.sensitivity),
            number(point.false_findings_per_exam, ".1f"),
            number(point.frames_per_exam, ",.0f"),
            percent(point.share_of_frames),
        ]
        for point in results.by_findings_read
    ]
    costs = ["Lesions found, %", "False findings an exam", "Frames an exam", "Frames, %"]
    tables = [
        Table(
            "Lesions and patients",
            ["Measure", "Result"],
            overall,
            " ".join([*results.rules, TERMS]),
        ),
        Table("By class", ["Class", "Lesions", "Found", "Found, %"], by_class),
        Table("By the findings read in each exam", ["Findings", *costs], by_budget),
    ]
    return [Notes(results.notes), *(table for table in tables if table.rows)]


def _missed(results: LesionResults) -> list[Block]:
    rows: Rows = [
        [outcome.exam, outcome.label, f"{outcome.first_frame} to {outcome.last_frame}"]
        for outcome in results.outcomes
        if outcome.rank is None
    ]
    title = "Lesions that no finding reaches"
    return [Table(title, ["Exam", "Class", "Frames"], rows) if rows else "No lesion was missed."]


def _write(results: LesionResults, per_lesion: Path, curve: Path, report: Path) -> None:
    columns = list(LesionOutcome.__annotations__)
    write_csv(per_lesion, pd.DataFrame(to_plain(results.outcomes), columns=columns, dtype=object))
    write_csv(
        curve, pd.json_normalize(to_plain([*results.curve, *results.by_findings_read]), sep="_")
    )
    figures: list[Block] = [
        _figure(
            results.curve,
            "False findings an exam",
            lambda point: point.false_findings_per_exam.value,
        ),
        _figure(results.curve, "Findings read in an exam", lambda point: point.findings_per_exam),
        _figure(results.curve, "Frames read in an exam", lambda point: point.frames_per_exam),
    ]
    sections = [
        Section("Results", _details(results)),
        Section("Missed lesions", _missed(results)),
        Section("Curves", figures),
    ]
    write_html(report, "Per-lesion results", sections, _headline(results), [*results.by_class])


def _figure(
    curve: Sequence[ReadingPoint], label: str, cost: Callable[[ReadingPoint], float]
) -> Figure:
    costs, shares = [*map(cost, curve)], [100 * point.sensitivity.value for point in curve]
    with drawing(figure := Figure(f"Lesions found against {label.lower()}", b"")) as axes:
        axes.plot(costs, shares, marker="o", markersize=3.5, clip_on=False)
        axes.set(xlabel=label, ylabel="Lesions found, %")
        axes.set(xlim=(0, 1.05 * max([1, *costs])), ylim=(0, 100))
    return figure
