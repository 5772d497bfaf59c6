"""Vallée (2022): reader agreement (table 1.4), and accuracy by label version (1.5 to 3.2)."""

from collections import defaultdict
from pathlib import Path

from crohnlab.data.layouts import find_table
from crohnlab.data.readers.agreement import measure_agreement
from crohnlab.data.readers.readings import read_readings
from crohnlab.data.readers.report import concordance_by_class
from crohnlab.papers.workbench import MISSING, Workbench, beside_quoted
from crohnlab.reporting.document import Cell, Rows, Table, count, number, percent
from crohnlab.runs.comparison import over_seeds
from crohnlab.runs.metric_tables import INTERVAL_NOTE, TITLES
from crohnlab.runs.predictions import pool_folds
from crohnlab.sweeps.report import COLUMNS, consensus_table
from crohnlab.sweeps.results import scored_on_consensus

THESIS_FRAMES = 3498
# Quoted: how many of those frames were concordant, and Fleiss's kappa.
AGREEMENT = {
    "lesion or normal": (2961, 0.79),
    "lesion families": (2604, 0.68),
    "all classes": (2227, 0.57),
}
VERSIONS = ("phase1", "phase2", "phase3", "phase3-multiclass")
# Quoted: for each version, accuracy, specificity, sensitivity and F1.
ACCURACY = {
    "1.5": [
        (93.58, 94.35, 92.76, 93.33),
        (93.30, 93.63, 92.79, 91.54),
        (94.26, 96.19, 91.25, 92.54),
        (94.58, 97.98, 89.26, 92.78),
    ],
    "1.6": [
        (92.60, 93.54, 91.60, 92.30),
        (93.93, 95.80, 91.02, 92.14),
        (94.40, 96.42, 91.25, 92.72),
        (94.17, 97.93, 88.31, 92.21),
    ],
    "1.7": [
        (92.03, 92.79, 91.23, 91.73),
        (93.01, 95.80, 88.67, 90.84),
        (94.35, 95.20, 93.01, 92.78),
        (94.29, 97.98, 88.53, 92.37),
    ],
    "3.1": [
        (90.90, 91.70, 90.06, 90.56),
        (91.83, 94.00, 88.45, 89.43),
        (92.48, 95.24, 88.16, 90.15),
        (92.07, 96.84, 84.63, 89.29),
    ],
    "3.2": [
        (88.53, 90.67, 86.24, 87.89),
        (92.37, 93.31, 90.96, 90.49),
        (93.70, 94.76, 92.09, 92.09),
        (92.64, 96.95, 86.14, 90.32),
    ],
}
SMALL_AGENT = ["glimpse.stage=1", "glimpse.size=16", "glimpse.copies=2", "glimpse.width=32"]


def agreement(bench: Workbench) -> list[Table]:
    """How well the independent readers agree, under three codings of the classes."""
    data, measured = bench.data_config, None
    if path := Path(data.readings) if data.readings else find_table(bench.data, "readings"):
        measured = measure_agreement(
            read_readings(path, data.classes, data.negative, readers=data.readers)
        )
    else:
        bench.notes.append("The data has no readings, so there is no agreement to measure.")
    rows: Rows = []
    for name, (concordant, kappa) in AGREEMENT.items():
        ours: list[Cell] = [MISSING] * 3
        if measured and (coding := measured.codings.get(name)):
            share = percent(coding.concordant / coding.items)
            ours = [count(coding.items), share, number(coding.fleiss_kappa)]
        rows.append([name, *ours, percent(concordant / THESIS_FRAMES), number(kappa, ".2f")])
    header = ["Coding", "Frames", "Concordant, %", "Fleiss kappa"]
    table = Table("", [*header, "Concordant (quoted)", "Kappa (quoted)"], rows)
    return [table, concordance_by_class(measured)] if measured else [table]


def accuracy_by_version(name: str, bench: Workbench) -> list[Table]:
    """One network trained on each of the four label versions."""
    small = [
        "model.name=test_resnet",
        "data.folds=1",
        *(SMALL_AGENT if name.startswith("3") else []),
    ]
    seeds = defaultdict(list)
    for levels, run in bench.train(f"table-{name}", small)[1]:
        seeds[levels["version"]].append(pool_folds(run))
    summaries = {version: over_seeds(predictions) for version, predictions in seeds.items()}
    rows: Rows = []
    for version, quoted in zip(VERSIONS, ACCURACY[name], strict=True):
        ours = summaries[version].binary if version in summaries else None
        rows.append([version])
        for metric, value in zip(COLUMNS["binary"], quoted, strict=True):
            rows[-1] += [percent(ours[metric]) if ours else MISSING, number(value, ".2f")]
    bench.notes += [
        INTERVAL_NOTE,
        "The thesis drew its folds frame by frame, which scores higher than groups.",
        *(note for summary in summaries.values() for note in summary.notes),
    ]
    header = ["Labels", *beside_quoted(TITLES[metric] for metric in COLUMNS["binary"])]
    tables = [Table("", header, rows)]
    if on_consensus := scored_on_consensus(seeds):
        tables.append(consensus_table(on_consensus, "Labels"))
    return tables
