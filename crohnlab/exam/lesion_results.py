"""Findings against the lesions that exams really hold: what a reader meets, and what it costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from crohnlab.data.classes import INCONCLUSIVE, LESION
from crohnlab.errors import counted, listed
from crohnlab.exam.folder import ExamFolder
from crohnlab.exam.record import SYNTHETIC_NOTE, ExamRecord
from crohnlab.exam.reference import Lesion, Reference
from crohnlab.exam.screened import Finding, ScreenedExam
from crohnlab.exam.wording import leak_note
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import (
    LEAST_GROUPS,
    TAIL,
    estimate,
    group_codes,
    mean_of,
    unbounded_mean,
)

BUDGETS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
CURVE_POINTS = 40
SKEW_ALLOWANCE = 1.3  # a small cohort often lacks the rare exam with very many false findings


@dataclass(frozen=True)
class LesionOutcome:
    """What became of one lesion of the reference.

    Attributes:
        rank: The rank of the first finding that has a frame in the lesion, or None if it is missed.
        score: That finding's score.
        shown: Whether the frame that stands for some finding lies in the lesion.
        named: Whether a finding of the lesion's own class has a frame in it.
    """

    exam: str
    label: str
    first_frame: int
    last_frame: int
    rank: int | None
    score: float | None
    shown: bool
    named: bool


@dataclass(frozen=True)
class ReadingPoint:
    """What a reader meets who reads only some findings, and every flagged frame of each.

    Attributes:
        least_score: Findings are read down to this score, or None if there is no such limit.
        first_findings: So many findings are read in each exam, or None if there is no such limit.
    """

    least_score: float | None
    first_findings: int | None
    sensitivity: Estimate
    false_findings_per_exam: Estimate
    findings_per_exam: float
    frames_per_exam: float
    share_of_frames: float


@dataclass(frozen=True)
class ClassResult:
    """How many lesions of one class there are, and the share that some finding reaches."""

    lesions: int
    found: int
    sensitivity: Estimate


@dataclass(frozen=True)
class LesionResults:
    """Per-lesion and per-patient results of screened exams. Intervals are over patients.

    Attributes:
        sensitivity: The share of lesions in which some finding has a frame.
        shown_sensitivity: The share that hold the very frame that stands for a finding.
        named_sensitivity: Of those with a class, the share that a finding of that class reaches.
        patient_sensitivity: Of the patients with lesions, the share in whom one was found.
        patient_specificity: Of the patients with none, the share who have no false finding.
        false_findings_per_exam: Findings with no frame in a lesion or an inconclusive stretch.
        curve: Sensitivity against false findings, as findings are read down to a lower score.
        by_findings_read: The same, as more findings are read in each exam.
        trained_on: The exams that the model is known to have learned from.
        rules: The decision rules that the exams were screened with, each as a sentence.
    """

    exams: int
    patients: int
    lesions: int
    found: int
    findings: int
    false_findings: int
    sensitivity: Estimate
    shown_sensitivity: Estimate
    named_sensitivity: Estimate
    patient_sensitivity: Estimate
    patient_specificity: Estimate
    false_findings_per_exam: Estimate
    by_class: dict[str, ClassResult]
    curve: list[ReadingPoint]
    by_findings_read: list[ReadingPoint]
    outcomes: list[LesionOutcome]
    trained_on: list[str]
    rules: list[str]
    complete: bool
    synthetic: bool
    notes: list[str]


class _Tally:
    """The lesions and findings of all the exams, from which each figure is counted."""

    def __init__(self, exams: Sequence[ExamFolder], reference: Reference) -> None:
        self.names = pd.Index([exam.name for exam in exams])
        self.patients = np.array([reference.patients[name] for name in self.names])
        self.codes, self.frames = group_codes(self.patients), 0
        self.outcomes: list[LesionOutcome] = []
        self.rules: dict[str, None] = {}
        self.records: dict[str, ExamRecord] = {}
        findings = []
        for name, folder in zip(self.names, exams, strict=True):
            exam = ScreenedExam(folder)  # one at a time, so that memory stays flat
            marked = [lesion for lesion in reference.lesions if lesion.exam == name]
            outcomes, true_ranks = _match(exam, marked)
            self.outcomes += outcomes
            self.rules[str(exam.rule)] = None
            self.records[name] = exam.record
            self.frames += len(exam.numbers)
            findings += [
                (
                    name,
                    finding.rank,
                    finding.score,
                    len(finding.frames),
                    finding.rank not in true_ranks,
                )
                for finding in exam.findings
            ]
        columns = {"exam": str, "rank": int, "score": float, "frames": int, "false": bool}
        self.findings = pd.DataFrame(findings, columns=list(columns)).astype(columns)
        self.lesions = pd.DataFrame(
            map(vars, self.outcomes), columns=list(LesionOutcome.__annotations__)
        ).astype({"rank": float, "score": float, "shown": bool, "named": bool})

    def per_exam(self, rows: pd.DataFrame) -> np.ndarray:
        """How many of these lesions or findings each exam has."""
        return rows["exam"].value_counts().reindex(self.names, fill_value=0).to_numpy()

    def share(self, lesions: pd.DataFrame, reached: pd.Series) -> Estimate:
        """The share of these lesions that are reached."""
        return _share(reached.to_numpy(), self.patients[self.names.get_indexer(lesions["exam"])])

    def point(self, least_score: float | None, first_findings: int | None) -> ReadingPoint:
        def is_read(rows: pd.DataFrame) -> pd.Series:
            return (rows["score"] >= (least_score or 0)) & (
                rows["rank"] <= (first_findings or math.inf)
            )

        read = self.findings[is_read(self.findings)]
        return ReadingPoint(
            least_score,
            first_findings,
            sensitivity=self.share(self.lesions, is_read(self.lesions)),
            false_findings_per_exam=mean_count(self.per_exam(read[read["false"]]), self.codes),
            findings_per_exam=len(read) / len(self.names),
            frames_per_exam=read["frames"].sum() / len(self.names),
            share_of_frames=read["frames"].sum() / self.frames,
        )


def lesion_results(exams: Sequence[ExamFolder], reference: Reference) -> LesionResults:
    """Score each exam's findings, at the threshold that `screen` last gave it."""
    tally = _Tally(exams, reference)
    lesions, findings, records = tally.lesions, tally.findings, tally.records
    is_found, everything = lesions["rank"].notna(), tally.point(None, None)
    counts = {"lesions": lesions, "found": lesions[is_found], "false": findings[findings["false"]]}
    by_exam = pd.DataFrame({name: tally.per_exam(rows) for name, rows in counts.items()})
    has = by_exam.groupby(tally.patients).sum() > 0
    ill, well = has[has["lesions"]], has[~has["lesions"]]
    classed = lesions[lesions["label"] != LESION]
    most_findings = max(findings["rank"], default=0)
    budgets = [budget for budget in BUDGETS if budget < most_findings]
    return LesionResults(
        exams=len(exams),
        patients=len(has),
        lesions=len(lesions),
        found=int(is_found.sum()),
        findings=len(findings),
        false_findings=len(counts["false"]),
        sensitivity=everything.sensitivity,
        shown_sensitivity=tally.share(lesions, lesions["shown"]),
        named_sensitivity=tally.share(classed, classed["named"]),
        patient_sensitivity=_share(ill["found"].to_numpy(), ill.index.to_numpy()),
        patient_specificity=_share(~well["false"].to_numpy(), well.index.to_numpy()),
        false_findings_per_exam=everything.false_findings_per_exam,
        by_class={
            str(label): ClassResult(
                len(rows), int(rows["rank"].count()), tally.share(rows, rows["rank"].notna())
            )
            for label, rows in lesions.groupby("label")
        },
        curve=[tally.point(score, None) for score in _curve_scores(findings["score"].to_numpy())],
        by_findings_read=[*(tally.point(None, budget) for budget in budgets), everything],
        outcomes=tally.outcomes,
        trained_on=[name for name, record in records.items() if record.leaks],
        rules=list(tally.rules),
        complete=not any(record.problems for record in records.values()),
        synthetic=any(record.synthetic for record in records.values()),
        notes=[*_exam_notes(records), *_reference_notes(reference, len(ill), len(well))],
    )


def _match(exam: ScreenedExam, marked: Sequence[Lesion]) -> tuple[list[LesionOutcome], set[int]]:
    """Each lesion's outcome, and the ranks of the findings that are not false."""
    outcomes, true_ranks = [], set()
    for lesion in marked:
        ranks = np.unique(exam.ranks[lesion.holds(exam.numbers) & exam.flagged]).tolist()
        true_ranks.update(ranks)
        if lesion.label != INCONCLUSIVE:
            outcomes.append(_outcome(lesion, [exam.findings[rank - 1] for rank in ranks]))
    return outcomes, true_ranks


def _outcome(lesion: Lesion, reaching: Sequence[Finding]) -> LesionOutcome:
    return LesionOutcome(
        lesion.exam,
        lesion.label,
        first_frame=min(first for first, _ in lesion.sightings),
        last_frame=max(last for _, last in lesion.sightings),
        rank=reaching[0].rank if reaching else None,
        score=reaching[0].score if reaching else None,
        shown=bool(lesion.holds(np.array([finding.frame for finding in reaching])).any()),
        named=any(finding.label == lesion.label for finding in reaching),
    )


def _curve_scores(scores: np.ndarray) -> list[float]:
    """Some of the findings' scores, from the highest to the lowest."""
    distinct = np.unique(scores)[::-1]
    steps = np.linspace(0, len(distinct) - 1, min(CURVE_POINTS, len(distinct)))
    return distinct[steps.round().astype(int)].tolist()


def _share(hits: np.ndarray, patients: np.ndarray) -> Estimate:
    return estimate(mean_of(group_codes(patients), hits)) if len(hits) else Estimate(math.nan)


def mean_count(counts: np.ndarray, codes: np.ndarray) -> Estimate:
    """The mean of a count for each exam, with an interval over the patients that `codes` numbers.

    It is Poisson's exact interval, widened by as much as patients differ beyond chance. Unlike a
    symmetric interval, it allows for skewed counts, and is not empty when every count is zero.
    """
    mean = unbounded_mean(codes, counts)
    if not mean.has_interval:
        return Estimate(mean.value)
    few_patients = (special.stdtrit(mean.groups - 1, TAIL) / special.ndtri(TAIL)) ** 2
    dispersion = SKEW_ALLOWANCE * mean.variance * len(counts) / mean.value if mean.value else 1
    unit = max(1, dispersion * few_patients) / len(counts)
    events = mean.value / unit
    low = special.gammaincinv(events, TAIL) if events else 0
    return Estimate(
        mean.value, float(low * unit), float(special.gammaincinv(events + 1, 1 - TAIL) * unit)
    )


def _exam_notes(records: dict[str, ExamRecord]) -> list[str]:
    trained_on = [name for name, record in records.items() if record.leaks]
    notes = [leak_note(trained_on)] if trained_on else []
    if incomplete := [name for name, record in records.items() if record.problems]:
        notes.append(
            f"INCOMPLETE: part of {listed(incomplete)} could not be read. Lesions there count as "
            "missed, and the numbers of later frames may have shifted."
        )
    if any(record.synthetic for record in records.values()):
        notes.append(SYNTHETIC_NOTE)
    if unlike := [name for name, record in records.items() if record.unlike_training]:
        notes.append(f"These exams look unlike the model's training frames: {listed(unlike)}.")
    if len({(record.model, record.threshold) for record in records.values()}) > 1:
        notes.append("The exams were not all screened with one model and one threshold.")
    notes.append(
        "Make sure that the model never learned from these patients. `screen` can tell only by "
        "identical image files, or by an exam's name when its --model is a run."
    )
    return notes


def _reference_notes(reference: Reference, *patients: int) -> list[str]:
    notes = list(reference.notes)
    if doubtful := sum(lesion.label == INCONCLUSIVE for lesion in reference.lesions):
        notes.append(
            f"The reference has {counted(doubtful, 'inconclusive place')}. Such a place is no "
            "lesion, and a finding in it is not false."
        )
    if min(patients) < LEAST_GROUPS:
        notes.append(f"A figure that rests on fewer than {LEAST_GROUPS} patients has no interval.")
    return notes
