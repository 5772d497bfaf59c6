"""Reader agreement and label versions as tables."""

import math
from collections.abc import Sequence

from crohnlab.data.readers.agreement import Agreement, PairAgreement
from crohnlab.data.readers.label_versions import LabelCounts
from crohnlab.errors import counted
from crohnlab.reporting.document import Block, Cell, Notes, Rows, Table, count, number, percent

PAIR_HEADER = ("Frames", "Same answer, %", "Cohen kappa", "Weighted kappa")


def agreement_blocks(agreement: Agreement) -> list[Block]:
    """What the `agreement` verb prints."""
    panels = dict(agreement.codings)
    if agreement.with_selector:
        panels["all classes, with the selector"] = agreement.with_selector
    overall: Rows = [
        [name, count(panel.items), count(panel.concordant), number(panel.fleiss_kappa)]
        for name, panel in panels.items()
    ]
    pairs = [
        [pair.first, pair.second, *_pair_cells(pair)] for pair in agreement.pairs if pair.items
    ]
    readers = [
        [row.reader, "other experts' majority", *_pair_cells(row.others)]
        for row in agreement.by_reader
    ] + [
        [row.reader, "consensus", *_pair_cells(row.consensus)]
        for row in agreement.by_reader
        if row.consensus
    ]
    return [
        Table(
            f"Agreement of {agreement.readers} independent readers",
            ["Coding", "Frames", "Concordant", "Fleiss kappa"],
            overall,
        ),
        concordance_by_class(agreement),
        Table(
            "Pairs of readers",
            ["Reader", "Other reader", *PAIR_HEADER],
            pairs,
            "Weights are quadratic in severity.",
        ),
        Table("Each reader", ["Reader", "Against", *PAIR_HEADER], readers),
        Notes(_agreement_notes(agreement)),
    ]


def concordance_by_class(agreement: Agreement) -> Table:
    """For each class, the frames on which all readers gave it, out of those on which any did."""
    rows: Rows = [
        [coding, name, count(row.concordant), count(row.named), percent(row.concordant / row.named)]
        for coding, panel in agreement.codings.items()
        for name, row in panel.per_class.items()
    ]
    header = ["Coding", "Class", "Named by all", "Named by any", "%"]
    return Table("Concordant frames by class", header, rows)


def label_blocks(counts: LabelCounts) -> list[Block]:
    """What the `labels` verb prints."""
    rows: Rows = [
        [name, *(count(version.get(name, 0)) for version in counts.versions.values())]
        for name in counts.classes
    ]
    notes = [f"Left out, {reason}: {frames:,}." for reason, frames in counts.excluded.items()]
    return [
        Table(f"{counts.items:,} frames", ["Class", *counts.versions], rows),
        Notes([*counts.notes, *notes, *_assisted_note(counts.assisted_left_out)]),
    ]


def _pair_cells(pair: PairAgreement) -> list[Cell]:
    return [
        count(pair.items),
        percent(pair.agreement),
        number(pair.kappa),
        number(pair.weighted_kappa),
    ]


def _assisted_note(readings: int) -> Sequence[str]:
    assisted = counted(readings, "model-assisted reading is", "model-assisted readings are")
    return [f"{assisted} left out."] if readings else []


def _agreement_notes(agreement: Agreement) -> list[str]:
    notes = [*agreement.notes, *_assisted_note(agreement.assisted_left_out)]
    if agreement.discordant:
        frames = counted(len(agreement.discordant), "frame")
        notes.append(f"Readers disagree on {frames}, which --out lists.")
    if agreement.read_once:
        notes.append(f"Left out, with one expert reading: {counted(agreement.read_once, 'frame')}.")
    if math.isnan(agreement.fleiss_kappa.low):
        unit = "patients or videos" if agreement.grouped else "frames"
        notes.append(f"An interval needs at least five {unit}, and some disagreement.")
    if not agreement.grouped:
        notes.append("Intervals treat frames as independent. Add a patient column if they are not.")
    if agreement.by_reader[0].consensus:
        notes.append(
            "A reader's own answers shaped the consensus, so agreement with it is optimistic."
        )
    return notes
