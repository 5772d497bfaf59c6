"""Reader agreement as tables."""

from typing import Any

from crohnlab.reporting.document import Block, Cell, Notes, Table, count, number, percent

PAIR_HEADER = ("Frames", "Same answer, %", "Cohen kappa", "Weighted kappa")


def _pair_cells(pair: dict[str, Any]) -> list[Cell]:
    return [
        count(pair["items"]),
        percent(pair["agreement"]),
        number(pair["kappa"]),
        number(pair["weighted_kappa"]),
    ]


def agreement_blocks(found: dict[str, Any]) -> list[Block]:
    together = dict(found["codings"])
    if found["with_selector"]:
        together["all classes, with the selector"] = found["with_selector"]
    overall = [
        [name, count(one["items"]), count(one["concordant"]), number(one["fleiss_kappa"])]
        for name, one in together.items()
    ]
    per_class = [
        [
            coding,
            name,
            count(row["concordant"]),
            count(row["named"]),
            percent(row["concordant"] / row["named"]),
        ]
        for coding, one in found["codings"].items()
        for name, row in one["per_class"].items()
    ]
    pairs = [
        [pair["first"], pair["second"], *_pair_cells(pair)]
        for pair in found["pairs"]
        if pair["items"]
    ]
    readers = [
        [row["reader"], title, *_pair_cells(row[key])]
        for key, title in (("others", "other experts' majority"), ("consensus", "consensus"))
        for row in found["by_reader"]
        if row[key]
    ]
    notes = [
        f"Readers disagree on {len(found['discordant']):,} frames; --out lists them.",
        f"{found['read_once']:,} frames with one expert reading are left out."
        * bool(found["read_once"]),
        f"{found['assisted_left_out']:,} model-assisted readings are left out."
        * bool(found["assisted_left_out"]),
        "Intervals treat frames as independent. Add a patient column if they are not."
        * (not found["grouped"]),
        "A reader's own answers shaped the consensus, so agreement with it is optimistic."
        * bool(found["by_reader"][0]["consensus"]),
    ]
    return [
        Table(
            f"Agreement of {found['readers']} independent readers",
            ["Coding", "Frames", "Concordant", "Fleiss kappa"],
            overall,
        ),
        Table(
            "Concordant frames by class",
            ["Coding", "Class", "Named by all", "Named by any", "%"],
            per_class,
        ),
        Table(
            "Pairs of readers",
            ["Reader", "Other reader", *PAIR_HEADER],
            pairs,
            "Weights are quadratic in severity.",
        ),
        Table("Each reader", ["Reader", "Against", *PAIR_HEADER], readers),
        Notes(list(filter(None, notes))),
    ]
