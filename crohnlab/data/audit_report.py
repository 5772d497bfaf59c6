"""An audit's findings, and its worst pairs as pictures."""

from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.audit import Audit, SimilarPair, audit_data
from crohnlab.data.layouts import find_source
from crohnlab.data.splits import HOLDOUT, fold_names
from crohnlab.data.summary import describe_groups, reading_notes
from crohnlab.errors import UserError, counted
from crohnlab.files.images import encode_image, load_image
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import write_csv
from crohnlab.reporting.document import Block, Figure, Notes, Section, Table, count
from crohnlab.reporting.html import write_html

SHOWN_PAIRS = 24
PICTURE_SIZE = 170


def audit_to_files(
    data: DataConfig, out: Path, tables_only: bool, overwrite: bool
) -> tuple[Audit, list[Path]]:
    """Audit the data, and write its splits to `out` and a page beside them."""
    page = out.with_name(f"{out.stem}.html")
    if page == out:
        raise UserError(
            f"--out names the splits, and the page goes beside them. Give {out.stem}.csv."
        )
    if out.name == "splits.csv" and out.with_name("run.json").exists():
        raise UserError(f"{out} holds the folds that a run was trained on. Choose another --out.")
    tables = [find_source(data)[1], data.readings, data.boxes]
    inputs = [Path(table) for table in tables if table]
    with own_outputs("audit", [out, page], overwrite, inputs):
        audit = audit_data(data, tables_only)
        write_csv(out, audit.splits)
        write_audit_report(page, audit)
    return audit, [out, page]


def audit_blocks(audit: Audit, offer_pictures: bool = False) -> list[Block]:
    """What `audit` prints, which ends with the verdict."""
    frame_set, checks = audit.frame_set, audit.checks
    facts = [f"Left out, {reason}: {frames:,}." for reason, frames in frame_set.excluded.items()]
    facts += reading_notes(frame_set)
    if (neighbours := checks.neighbour_baseline) and not neighbours.leaks:
        facts.append(neighbours.describe())
    if duplicates := audit.near_duplicates:
        facts.append(
            f"The data has {counted(duplicates.pairs, 'pair')} of near-duplicates, in "
            f"{counted(len(duplicates.sets), 'set')}. The labels differ in "
            f"{counted(duplicates.with_two_labels, 'pair')}."
        )
        if offer_pictures and duplicates.pairs:
            facts.append("Add --out SPLITS.csv to see the closest pairs as pictures.")
    else:
        facts.append(
            "Only the tables were checked: no image was opened, so duplicates are unknown."
        )
    column = frame_set.fold_column
    folds = f"come from the data's {column} column" if column else "are drawn from whole groups"
    return [
        f"{describe_groups(frame_set, audit.splits, audit.grouped_by)} The folds {folds}.",
        _class_table(audit),
        Notes([*facts, *checks.describe_gaps()]),
        checks.describe_verdict(),
        Notes(checks.describe_leaks()),
    ]


def _class_table(audit: Audit) -> Table:
    totals = audit.by_class()
    by_fold = pd.crosstab(audit.splits["label"], audit.splits["fold"])
    counts = np.hstack([totals, by_fold.reindex(totals.index, fill_value=0)])
    rows = [[name, *map(count, row)] for name, row in zip(totals.index, counts, strict=True)]
    titles = {fold: f"Fold {fold}: {name}" for fold, name in fold_names(audit.frame_set).items()}
    titles[HOLDOUT] = "Holdout"
    folds = [titles.get(fold, f"Fold {fold}") for fold in by_fold.columns]
    return Table("Frames by class", ["Class", "Frames", "Groups", *folds], rows)


def write_audit_report(path: Path, audit: Audit) -> None:
    """Write the findings as a page, with the closest pairs of frames side by side."""
    verdict = audit.checks.describe_verdict()
    sections = [Section("Findings", audit_blocks(audit))]
    if audit.near_duplicates and audit.near_duplicates.pairs:
        frames = audit.frame_set.frames
        files = dict(zip(frames["image"], frames["path"], strict=True))
        pictures = [_picture(pair, files) for pair in audit.near_duplicates.worst[:SHOWN_PAIRS]]
        warning = Notes(["This page shows frames: share it only as you would share the data."])
        sections.append(Section("Closest pairs, those across folds first", [warning, *pictures]))
    write_html(path, "Data audit", sections, result=verdict, classes=audit.frame_set.classes.names)


def _picture(pair: SimilarPair, files: dict[str, str]) -> Figure:
    pixels = np.hstack([load_image(Path(files[name]), PICTURE_SIZE) for name in pair.images])
    sides = zip(pair.images, pair.labels, pair.folds, strict=True)
    note = " and ".join(f"{name} ({label}, fold {fold})" for name, label, fold in sides)
    title = "Identical files" if pair.identical else f"Similarity {pair.similarity:.2f}"
    return Figure(title, encode_image(pixels, "JPEG"), "image/jpeg", note)
