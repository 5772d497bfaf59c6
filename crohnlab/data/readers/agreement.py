"""How well readers agree. As in the thesis, inconclusive is a category of its own."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.classes import CROHN_FAMILIES, INCONCLUSIVE, LESION, Classes
from crohnlab.data.readers.label_versions import count_votes, label_versions, majority
from crohnlab.data.readers.readings import INDEPENDENT, SELECTOR, Readings
from crohnlab.errors import UserError
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import group_codes
from crohnlab.stats.kappa import cohen_kappa, fleiss_kappa

ALL_CLASSES = "all classes"


def codings(classes: Classes) -> dict[str, dict[str, str]]:
    """From coarsest to finest: what each class counts as."""
    found = {}
    if classes.negative and len(classes.names) > 2:
        found["lesion or normal"] = dict.fromkeys(classes.names, LESION) | {
            classes.negative: classes.negative
        }
    if classes.is_crohn and len(classes.names) > 2:
        found["lesion families"] = {name: CROHN_FAMILIES[name] for name in classes.names}
    return found | {ALL_CLASSES: {name: name for name in classes.names}}


def measure_agreement(readings: Readings) -> dict[str, Any]:
    experts, everyone = readings.matrix(INDEPENDENT), readings.matrix(SELECTOR, INDEPENDENT)
    if not (experts.count(axis=1) >= 2).any():
        raise UserError(
            f"{readings.source} has no image with two independent (phase 2) readings, so there "
            "is no agreement to measure. Check the image names and the phase column."
        )
    by_coding = {
        name: _together(experts, coding, readings)
        for name, coding in codings(readings.classes).items()
    }
    finest = by_coding[ALL_CLASSES]
    with_selector = None
    if len(everyone.columns) > len(experts.columns):
        with_selector = _together(everyone, codings(readings.classes)[ALL_CLASSES], readings)
    return {
        "items": finest["items"],
        "readers": len(experts.columns),
        "concordant": finest["concordant"],
        "fleiss_kappa": finest["fleiss_kappa"],
        "classes": readings.classes.names,
        "codings": by_coding,
        "with_selector": with_selector,
        "pairs": [
            {"first": a, "second": b, **_between(everyone[a], everyone[b], readings)}
            for a, b in combinations(everyone.columns, 2)
        ],
        "by_reader": _by_reader(everyone, experts, readings),
        "discordant": discordant_frames(readings).index.tolist(),
        "read_once": len(experts) - finest["items"],
        "assisted_left_out": readings.assisted,
        "grouped": readings.groups is not None,
    }


def discordant_frames(readings: Readings) -> pd.DataFrame:
    """Everyone's answers, where any reader differs, the selector included."""
    everyone = readings.matrix(SELECTOR, INDEPENDENT)
    votes = count_votes(everyone, (*readings.classes.names, INCONCLUSIVE))
    return everyone[(votes > 0).sum(axis=1) > 1]


def _codes(images: pd.Index, readings: Readings) -> np.ndarray:
    return group_codes(images if readings.groups is None else readings.groups[images])


def _together(matrix: pd.DataFrame, coding: dict[str, str], readings: Readings) -> dict[str, Any]:
    matrix = matrix[matrix.count(axis=1) >= 2].replace(coding)
    names = (*dict.fromkeys(coding.values()), INCONCLUSIVE)
    votes = count_votes(matrix, names)
    unanimous = (votes == votes.sum(axis=1, keepdims=True)).sum(axis=0)
    named = (votes > 0).sum(axis=0)
    return {
        "items": len(matrix),
        "concordant": int(unanimous.sum()),
        "fleiss_kappa": fleiss_kappa(votes, _codes(matrix.index, readings)),
        "per_class": {
            name: {"concordant": unanimous[index], "named": named[index]}
            for index, name in enumerate(names)
            if named[index]
        },
    }


def _between(first: pd.Series, second: pd.Series, readings: Readings) -> dict[str, Any]:
    """On the frames that both read. A doubt has no severity, so the weighted kappa omits it."""
    names = pd.Index([*readings.classes.names, INCONCLUSIVE])
    a, b = names.get_indexer(first), names.get_indexer(second.reindex(first.index))
    both = (a >= 0) & (b >= 0)
    sure = both & (np.maximum(a, b) < len(names) - 1)

    def kappa(rows: np.ndarray, weighted: bool) -> Estimate:
        return cohen_kappa(
            a[rows], b[rows], len(names), _codes(first.index[rows], readings), weighted
        )

    return {
        "items": int(both.sum()),
        "agreement": (a == b)[both].mean() if both.any() else None,
        "kappa": kappa(both, weighted=False),
        "weighted_kappa": kappa(sure, weighted=True) if readings.classes.ordered else None,
    }


def _by_reader(
    everyone: pd.DataFrame, experts: pd.DataFrame, readings: Readings
) -> list[dict[str, Any]]:
    consensus = label_versions(readings).get("phase3")
    found = []
    for reader, answers in everyone.items():
        others = experts.drop(columns=reader, errors="ignore").dropna(how="all")
        # A tie among the others is no answer, and must not count as a disagreement.
        vote = majority(others, readings.classes).loc[lambda labels: labels != INCONCLUSIVE]
        against_consensus = None if consensus is None else _between(answers, consensus, readings)
        found.append(
            {
                "reader": reader,
                "others": _between(answers, vote, readings),
                "consensus": against_consensus,
            }
        )
    return found
