"""How well readers agree. As in the thesis, inconclusive is a category of its own."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from crohnlab.data.classes import CROHN_FAMILIES, INCONCLUSIVE, LESION, Classes
from crohnlab.data.readers.label_versions import count_votes, label_versions, majority
from crohnlab.data.readers.patients import frame_groups
from crohnlab.data.readers.readings import INDEPENDENT, SELECTOR, Readings
from crohnlab.errors import UserError
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.jackknife import group_codes
from crohnlab.stats.kappa import cohen_kappa, fleiss_kappa

ALL_CLASSES = "all classes"


@dataclass(frozen=True)
class ClassAgreement:
    """On how many frames every reader gave a class, and on how many any reader did."""

    concordant: int
    named: int


@dataclass(frozen=True)
class PanelAgreement:
    """The agreement of several readers, on the frames that at least two of them read."""

    items: int
    concordant: int
    fleiss_kappa: Estimate
    per_class: dict[str, ClassAgreement]


@dataclass(frozen=True)
class PairAgreement:
    """The agreement of two sets of answers, on the frames that have both."""

    items: int
    agreement: float | None  # the share of those frames with the same answer
    kappa: Estimate
    weighted_kappa: Estimate | None  # None if the classes have no order of severity


@dataclass(frozen=True)
class ReaderPair(PairAgreement):
    """The agreement of two named readers."""

    first: str
    second: str


@dataclass(frozen=True)
class ReaderAgreement:
    """One reader against the other experts' majority, and against the consensus if there is one."""

    reader: str
    others: PairAgreement
    consensus: PairAgreement | None


@dataclass(frozen=True)
class Agreement:
    """What `agreement --json` prints. It opens with the independent readers, on all classes."""

    items: int
    readers: int
    concordant: int
    fleiss_kappa: Estimate
    classes: tuple[str, ...]
    codings: dict[str, PanelAgreement]
    with_selector: PanelAgreement | None
    pairs: list[ReaderPair]
    by_reader: list[ReaderAgreement]
    discordant: list[str]
    read_once: int
    assisted_left_out: int
    grouped: bool  # whether the intervals allow for frames of one patient being alike
    notes: tuple[str, ...]


def codings(classes: Classes) -> dict[str, dict[str, str]]:
    """For each coding, from the coarsest to the finest, what each class counts as."""
    coarse = {}
    if classes.negative and len(classes.names) > 2:
        normal = {classes.negative: classes.negative}
        coarse["lesion or normal"] = dict.fromkeys(classes.names, LESION) | normal
    if classes.is_crohn and len(classes.names) > 2:
        coarse["lesion families"] = {name: CROHN_FAMILIES[name] for name in classes.names}
    return coarse | {ALL_CLASSES: {name: name for name in classes.names}}


def measure_agreement(readings: Readings) -> Agreement:
    """Fleiss kappa among the independent readers, and Cohen kappa for each pair and each reader."""
    experts, everyone = readings.matrix(INDEPENDENT), readings.matrix(SELECTOR, INDEPENDENT)
    if not (experts.count(axis=1) >= 2).any():
        raise UserError(
            f"{readings.source} has no image with two independent (phase 2) readings, so there "
            "is no agreement to measure. Check the image names and the phase column."
        )
    kappas = _Kappas(readings.classes, frame_groups(readings))
    all_codings = codings(readings.classes)
    by_coding = {name: kappas.of_panel(experts, coding) for name, coding in all_codings.items()}
    finest = by_coding[ALL_CLASSES]
    has_selector = len(everyone.columns) > len(experts.columns)
    consensus = label_versions(readings).get("phase3")
    return Agreement(
        items=finest.items,
        readers=len(experts.columns),
        concordant=finest.concordant,
        fleiss_kappa=finest.fleiss_kappa,
        classes=readings.classes.names,
        codings=by_coding,
        with_selector=kappas.of_panel(everyone, all_codings[ALL_CLASSES]) if has_selector else None,
        pairs=[
            ReaderPair(**vars(kappas.of_pair(everyone[a], everyone[b])), first=a, second=b)
            for a, b in combinations(everyone.columns, 2)
        ],
        by_reader=[kappas.of_reader(everyone[name], experts, consensus) for name in everyone],
        discordant=discordant_frames(readings).index.tolist(),
        read_once=len(experts) - finest.items,
        assisted_left_out=readings.assisted,
        grouped=kappas.groups is not None,
        notes=readings.notes,
    )


def discordant_frames(readings: Readings) -> pd.DataFrame:
    """Everyone's answers on the frames where any reader differs, the selector included."""
    everyone = readings.matrix(SELECTOR, INDEPENDENT)
    votes = count_votes(everyone, (*readings.classes.names, INCONCLUSIVE))
    return everyone[(votes > 0).sum(axis=1) > 1]


@dataclass(frozen=True)
class _Kappas:
    classes: Classes
    groups: pd.Series | None  # by image

    def of_panel(self, matrix: pd.DataFrame, coding: dict[str, str]) -> PanelAgreement:
        matrix = matrix[matrix.count(axis=1) >= 2].replace(coding)
        names = (*dict.fromkeys(coding.values()), INCONCLUSIVE)
        votes = count_votes(matrix, names)
        unanimous = (votes == votes.sum(axis=1, keepdims=True)).sum(axis=0)
        named = (votes > 0).sum(axis=0)
        per_class = {
            name: ClassAgreement(int(unanimous[index]), int(named[index]))
            for index, name in enumerate(names)
            if named[index]
        }
        kappa = fleiss_kappa(votes, self._codes(matrix.index))
        return PanelAgreement(len(matrix), int(unanimous.sum()), kappa, per_class)

    def of_pair(self, first: pd.Series, second: pd.Series) -> PairAgreement:
        """A doubt has no severity, so the weighted kappa leaves it out."""
        names = pd.Index([*self.classes.names, INCONCLUSIVE])
        a, b = names.get_indexer(first), names.get_indexer(second.reindex(first.index))
        both = (a >= 0) & (b >= 0)
        sure = both & (np.maximum(a, b) < len(names) - 1)

        def kappa(rows: np.ndarray, weighted: bool) -> Estimate:
            return cohen_kappa(
                a[rows], b[rows], len(names), self._codes(first.index[rows]), weighted
            )

        return PairAgreement(
            items=int(both.sum()),
            agreement=float((a == b)[both].mean()) if both.any() else None,
            kappa=kappa(both, weighted=False),
            weighted_kappa=kappa(sure, weighted=True) if self.classes.ordered else None,
        )

    def of_reader(
        self, answers: pd.Series, experts: pd.DataFrame, consensus: pd.Series | None
    ) -> ReaderAgreement:
        others = experts.drop(columns=answers.name, errors="ignore").dropna(how="all")
        # A tie among the others is no answer, and must not count as a disagreement.
        vote = majority(others, self.classes).loc[lambda labels: labels != INCONCLUSIVE]
        against_consensus = None if consensus is None else self.of_pair(answers, consensus)
        return ReaderAgreement(str(answers.name), self.of_pair(answers, vote), against_consensus)

    def _codes(self, images: pd.Index) -> np.ndarray:
        return group_codes(images if self.groups is None else self.groups[images])
