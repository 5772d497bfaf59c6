"""The mixed models of a score by group and label."""

import math
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from crohnlab.data.classes import LESION
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.stats.estimate import Estimate
from crohnlab.stats.mixed.model import MixedModel, Test, fit_mixed

ALPHA = 0.05
MOST_LABELS = 10
CROSSED = "(1|observer) + (1|image)"
GROUP, LABEL, INTERACTION = "group", "label", "interaction"


@dataclass(frozen=True)
class MeanScore(Estimate):
    """A mean over `n` trials, with a 95% interval over both observers and images."""

    n: int = 0


@dataclass(frozen=True)
class Contrast(Test):
    """A difference between groups or labels, tested under the strict model.

    Attributes:
        p_thesis: The p-value under the thesis's simpler model.
        singular: Whether one of the strict model's variances is estimated at zero.
        p_holm: The p-value after Holm's correction. The primary contrast has none.
    """

    p_thesis: float = math.nan
    singular: bool = False
    p_holm: float | None = None

    def as_stored(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Factors:
    """The levels to compare, with the one of interest first: experts, and lesions."""

    groups: tuple[str, ...]
    labels: tuple[str, ...]

    @staticmethod
    def of(groups: tuple[str, str], labels: pd.Series) -> "Factors":
        """The two groups, and the levels that occur in `labels`."""
        levels = sorted(set(labels) - {""}, key=lambda name: (name != LESION, name))
        if len(levels) > MOST_LABELS:
            raise UserError(f"The images have over {MOST_LABELS} labels. Merge them in images.csv.")
        return Factors(groups, tuple(levels))

    def require(self, contrast: str) -> None:
        """Refuse a contrast that these levels do not have."""
        if contrast not in self.contrasts():
            hint = suggestion(contrast, self.contrasts())
            raise UserError(f"--primary: this study has no contrast '{contrast}'. {hint}")

    def narrowed(self, table: pd.DataFrame, contrast: str) -> tuple[pd.DataFrame, "Factors"]:
        """A contrast within one label gets a model of that label's rows alone."""
        if not (label := contrast.partition(":")[2]):
            return table, self
        return table[table["label"] == label], Factors(self.groups, (label,))

    def formula(self, strict: bool = True) -> str:
        """The strict model's formula, or else the thesis's.

        The strict model lets observers differ in their response to the label, and images in
        their effect on each group. Without that, those differences pass for evidence.
        """
        if len(self.labels) < 2:
            fixed, strict_terms = "group", "(1|image:group)"
        else:
            fixed, strict_terms = "group * label", "(1|observer:label) + (1|image:group)"
        formula = f"score ~ {fixed} + {CROSSED}"
        return f"{formula} + {strict_terms}" if strict else formula

    def contrasts(self) -> dict[str, str]:
        """Each contrast's name, and its meaning in words."""
        between = " minus ".join(f"({name})" if " + " in name else name for name in self.groups)
        images = {label: f"{label} images" for label in self.labels}
        words = {GROUP: between}
        if len(self.labels) == 2:
            first, second = images.values()
            words[LABEL] = f"{first} minus {second}"
            words[INTERACTION] = f"the groups' gap on {first} minus their gap on {second}"
        if len(self.labels) > 1:
            words |= {f"{GROUP}:{label}": f"{between}, on {images[label]}" for label in images}
        return words

    def weights(self, model: MixedModel, contrast: str) -> np.ndarray:
        """The weights of the model's coefficients whose sum is the contrast."""

        def between_groups(**at: str) -> np.ndarray:
            first, second = (model.design.mean_row({"group": group, **at}) for group in self.groups)
            return first - second

        if contrast == LABEL:
            return np.subtract(*(model.design.mean_row({"label": label}) for label in self.labels))
        if contrast == INTERACTION:
            return np.subtract(*(between_groups(label=label) for label in self.labels))
        return between_groups()


def two_groups(groups: pd.Series, experts: str | None) -> tuple[pd.Series, tuple[str, str]]:
    """Set the group of interest against all the others together.

    `groups` is by observer. Gives each observer's new group, and the two groups' names.
    """
    names = sorted(set(groups))
    if len(names) < 2:
        cause = (
            f"Every observer is in the group '{names[0]}'"
            if names[0]
            else "No observer has a group"
        )
        raise UserError(
            f"{cause}, so there is nothing to compare. Fill in the group column of observers.csv. "
            "`gaze score` needs no groups."
        )
    likely = [name for name in names if name.lower().startswith("expert")]
    if experts is None and len(names) > 2 and len(likely) != 1:
        raise UserError(f"The groups are {listed(names)}. Name the one of interest with --experts.")
    experts = experts or (likely or names)[0]
    if experts not in names:
        raise UserError(f"--experts: no group is named '{experts}'. {suggestion(experts, names)}")
    others = " + ".join(name for name in names if name != experts)
    groups = groups.where(groups == experts, others)
    for name, members in groups.groupby(groups).groups.items():
        if len(members) < 2:
            raise UserError(
                f"The group '{name}' has one observer, {members[0]}, and one person cannot stand "
                "for a group. Add observers, or regroup them in observers.csv."
            )
    return groups, (experts, others)


def try_fit(formula: str, table: pd.DataFrame) -> MixedModel | None:
    """The fitted model, or None where the rows cannot support it, as with only constant maps."""
    try:
        return fit_mixed(formula, table, family="gaussian")
    except UserError:
        return None


def mean_score(trials: pd.DataFrame, scores: np.ndarray) -> MeanScore:
    """The plain mean of a score for each trial, with an interval over observers and images."""
    defined = scores[np.isfinite(scores)]
    value = defined.mean() if len(defined) else np.nan
    model = try_fit(f"score ~ 1 + {CROSSED}", trials.assign(score=scores))
    test = model.mean({}) if model else Test()
    margin = test.high - test.estimate
    return MeanScore(value, value - margin, value + margin, len(defined))


def one_contrast(
    trials: pd.DataFrame, scores: np.ndarray, factors: Factors, contrast: str = GROUP
) -> Test:
    """Test one contrast of a score for each trial, under the strict model."""
    table, factors = factors.narrowed(trials.assign(score=scores), contrast)
    return _test(try_fit(factors.formula(), table), factors, contrast)


def _test(model: MixedModel | None, factors: Factors, contrast: str) -> Test:
    return model.test(factors.weights(model, contrast)) if model else Test()


def compare_groups(
    trials: pd.DataFrame, scores: np.ndarray, factors: Factors
) -> dict[str, Contrast]:
    """Every contrast under the strict model, with the thesis's p-value beside it."""
    table = trials.assign(score=scores)
    contrasts, models = {}, {}
    for contrast in factors.contrasts():
        rows, own = factors.narrowed(table, contrast)
        if own not in models:
            models[own] = [try_fit(own.formula(strict), rows) for strict in (True, False)]
        strict, thesis = models[own]
        contrasts[contrast] = Contrast(
            **asdict(_test(strict, own, contrast)),
            p_thesis=_test(thesis, own, contrast).p,
            singular=bool(strict and strict.singular),
        )
    return contrasts
