"""An audit's findings, and its worst pairs as pictures."""

from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.audit import Audit
from crohnlab.data.fold_checks import FoldChecks, NeighbourBaseline
from crohnlab.data.groups import describe_basis
from crohnlab.files.images import encode_image, load_image
from crohnlab.reporting.document import Block, Figure, Notes, Section, Table, count
from crohnlab.reporting.html import write_html

SHOWN_PAIRS = 24
PICTURE_SIZE = 170


def audit_blocks(audit: Audit) -> list[Block]:
    found = audit.findings
    by_fold = pd.crosstab(audit.splits["label"], audit.splits["fold"])
    by_fold = by_fold.reindex(list(found["classes"]), fill_value=0)
    rows = [
        [name, count(one["frames"]), count(one["groups"]), *map(count, by_fold.loc[name])]
        for name, one in found["classes"].items()
    ]
    folds = [f"Fold {fold}" if fold else "Holdout" for fold in by_fold.columns]
    facts = [f"Excluded, {reason}: {frames:,}." for reason, frames in found["excluded"].items()]
    if (neighbours := found["neighbour_baseline"]) and not neighbours["leaks"]:
        facts.append(NeighbourBaseline(**neighbours).describe())
    if duplicates := found["near_duplicates"]:
        facts.append(
            f"{duplicates['pairs']:,} pairs of near-duplicates form {len(duplicates['sets']):,} "
            f"sets; {duplicates['with_two_labels']:,} pairs differ in label."
        )
    else:
        facts.append(
            "Only the tables were checked: no image was opened, so duplicates are unknown."
        )
    return [
        f"{found['frames']:,} {'synthetic ' * found['synthetic']}frames in {found['groups']:,} "
        f"groups, on {found['split']} folds. {describe_basis(found['grouped_by'])}",
        Table("Frames by class", ["Class", "Frames", "Groups", *folds], rows),
        Notes(
            [
                *facts,
                *FoldChecks.from_stored(
                    {key: found[key] for key in vars(FoldChecks())}
                ).describe_gaps(),
            ]
        ),
        "These folds leak:" if found["leaks"] else "These checks found no leak.",
        Notes(found["leaks"]),
    ]


def write_audit_report(path: Path, audit: Audit) -> None:
    pictures: list[Block] = []
    if duplicates := audit.findings["near_duplicates"]:
        frames = audit.dataset.frames
        files = dict(zip(frames["image"], frames["path"], strict=True))
        for pair in duplicates["worst"][:SHOWN_PAIRS]:
            pixels = np.hstack(
                [load_image(Path(files[name]), PICTURE_SIZE) for name in pair["images"]]
            )
            sides = zip(pair["images"], pair["labels"], pair["folds"], strict=True)
            note = " and ".join(f"{name} ({label}, fold {fold})" for name, label, fold in sides)
            title = (
                "Identical files" if pair["identical"] else f"Similarity {pair['similarity']:.2f}"
            )
            pictures.append(Figure(title, encode_image(pixels, "JPEG"), "image/jpeg", note))
    warning = Notes(["This page shows frames: share it only as you would share the data."])
    sections = [
        Section("Findings", audit_blocks(audit)),
        Section(
            "Closest pairs, those across folds first", [warning, *pictures] if pictures else []
        ),
    ]
    write_html(path, "Data audit", sections)
