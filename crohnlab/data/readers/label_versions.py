"""From readings to one label per frame and annotation phase. docs/labels.md gives the rules."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crohnlab.data.classes import INCONCLUSIVE, Classes
from crohnlab.data.readers.readings import CONSENSUS, INDEPENDENT, SELECTOR, Readings

SOFT_PREFIX = "soft_"


@dataclass(frozen=True)
class LabelCounts:
    """What `labels --json` prints: how many frames have each label in each phase."""

    items: int
    classes: tuple[str, ...]
    versions: dict[str, dict[str, int]]
    excluded: dict[str, int]  # frames, by the reason
    assisted_left_out: int
    notes: tuple[str, ...]


def count_votes(matrix: pd.DataFrame, names: tuple[str, ...]) -> np.ndarray:
    """Count how many readers gave each name to each image, as an array of (images, names)."""
    codes = pd.Index(names).get_indexer(matrix.to_numpy().ravel()).reshape(matrix.shape)
    return np.stack([(codes == index).sum(axis=1) for index in range(len(names))], axis=1)


def majority(matrix: pd.DataFrame, classes: Classes) -> pd.Series:
    """Vote first on lesion or normal, then on the lesion.

    A plain plurality would call a frame normal when two readers say so and three each name a
    different lesion.
    """
    names = (*classes.names, INCONCLUSIVE)
    counts = count_votes(matrix, names)
    votes, doubts = counts[:, :-1].copy(), counts[:, -1]
    undecided = doubts > votes.sum(axis=1)
    if (negative := classes.negative_index) is not None:
        normal = votes[:, negative].copy()
        lesion = votes.sum(axis=1) - normal
        undecided |= normal == lesion
        votes[lesion > normal, negative] = 0
    leaders = votes == votes.max(axis=1, keepdims=True)
    if not classes.ordered:
        undecided |= leaders.sum(axis=1) > 1
    most_severe_leader = len(classes.names) - 1 - leaders[:, ::-1].argmax(axis=1)
    winners = np.array(names)[np.where(undecided, len(classes.names), most_severe_leader)]
    return pd.Series(winners, index=matrix.index, dtype=str)


def _unanimous(matrix: pd.DataFrame, least_readers: int, otherwise: str) -> pd.Series:
    answers = matrix.stack().dropna().groupby(level=0)
    agreed = (answers.nunique() == 1) & (answers.size() >= least_readers)
    return answers.first().where(agreed, otherwise)


def label_versions(readings: Readings) -> pd.DataFrame:
    """A table by image, with a column for each phase that was read and then the vote shares.

    A cell is empty where the phase has no answer for the frame.
    """
    phases = set(readings.answers["phase"])
    versions = pd.DataFrame(index=pd.Index(readings.answers["image"].unique(), name="image"))
    for phase in sorted(phases - {CONSENSUS}):
        versions[f"phase{phase}"] = majority(readings.matrix(phase), readings.classes)
    before_consensus = readings.matrix(SELECTOR, INDEPENDENT)
    if CONSENSUS in phases:
        agreed = _unanimous(readings.matrix(CONSENSUS), 1, INCONCLUSIVE)
        versions["phase3"] = agreed.combine_first(_unanimous(before_consensus, 2, ""))
    versions = versions.fillna("")
    if INDEPENDENT in phases:
        experts = readings.matrix(INDEPENDENT)
        columns = [SOFT_PREFIX + name for name in readings.classes.names]
        votes = pd.DataFrame(count_votes(experts, readings.classes.names), experts.index, columns)
        versions = versions.join(votes.div(votes.sum(axis=1), axis=0))
    return versions


def drop_undecided(table: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, Counter[str]]:
    """Keep the frames with a class in every column, and count the others by their first gap."""
    dropped: Counter[str] = Counter()
    for column in columns:
        where = f" in {column}" if len(columns) > 1 else ""
        dropped[f"inconclusive{where}"] = int((table[column] == INCONCLUSIVE).sum())
        dropped[f"no label{where}"] = int((table[column] == "").sum())
        table = table[~table[column].isin(["", INCONCLUSIVE])]
    return table, +dropped
