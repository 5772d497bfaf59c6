"""The mixed models of a score by group and label."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.data.classes import LESION
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.stats.mixed.model import MixedModel, Test, fit_mixed

MOST_LABELS = 10
CROSSED = "(1|observer) + (1|image)"
GROUP, LABEL, INTERACTION = "group", "label", "interaction"
UNDEFINED: Test = dict.fromkeys(("estimate", "se", "df", "t", "p", "low", "high"), np.nan)


@dataclass(frozen=True)
class Factors:
    """The levels to compare, with the one of interest first: experts, and lesions."""

    groups: tuple[str, ...]
    labels: tuple[str, ...]

    @staticmethod
    def of(groups: tuple[str, str], labels: pd.Series) -> "Factors":
        levels = sorted(set(labels) - {""}, key=lambda name: (name != LESION, name))
        if len(levels) > MOST_LABELS:
            raise UserError(f"The images have over {MOST_LABELS} labels. Merge them in images.csv.")
        return Factors(groups, tuple(levels))

    def require(self, contrast: str) -> None:
        if contrast not in self.contrasts():
            hint = suggestion(contrast, self.contrasts())
            raise UserError(f"--primary: this study has no contrast '{contrast}'. {hint}")

    def narrowed(self, table: pd.DataFrame, contrast: str) -> tuple[pd.DataFrame, "Factors"]:
        """A contrast within one label gets a model of that label's rows alone."""
        if not (label := contrast.partition(":")[2]):
            return table, self
        return table[table["label"] == label], Factors(self.groups, (label,))

    def formula(self, strict: bool = True) -> str:
        """The strict model lets observers differ in their response to the label, and images in
        their effect on each group. Without that, those differences pass for evidence."""
        if len(self.labels) < 2:
            return f"score ~ group + {CROSSED}" + " + (1|image:group)" * strict
        return (
            f"score ~ group * label + {CROSSED}"
            + " + (1|observer:label) + (1|image:group)" * strict
        )

    def contrasts(self) -> dict[str, str]:
        """Each contrast's name, and its meaning in words."""
        between = f"{self.groups[0]} less {self.groups[1]}"
        found = {GROUP: between}
        if len(self.labels) == 2:
            found[LABEL] = f"{self.labels[0]} less {self.labels[1]} images"
            found[INTERACTION] = f"({between}) on {self.labels[0]} less on {self.labels[1]} images"
        if len(self.labels) > 1:
            found |= {f"{GROUP}:{label}": f"{between}, on {label} images" for label in self.labels}
        return found

    def weights(self, model: MixedModel, contrast: str) -> np.ndarray:
        def between_groups(**at: str) -> np.ndarray:
            first, second = (model.design.mean_row({"group": group, **at}) for group in self.groups)
            return first - second

        if contrast == LABEL:
            return np.subtract(*(model.design.mean_row({"label": label}) for label in self.labels))
        if contrast == INTERACTION:
            return np.subtract(*(between_groups(label=label) for label in self.labels))
        return between_groups()


def two_groups(groups: pd.Series, experts: str | None) -> tuple[pd.Series, tuple[str, str]]:
    """The group of interest against all the others. `groups` is by observer."""
    names = sorted(set(groups))
    if len(names) < 2:
        raise UserError(
            f"All the observers are in one group ('{names[0]}'), so there is nothing to compare. "
            "Fill in the group column of observers.csv. `gaze score` needs no groups."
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
    """None where the rows cannot support the model, as when a method's maps are all constant."""
    try:
        return fit_mixed(formula, table)
    except UserError:
        return None


def mean_score(trials: pd.DataFrame, scores: np.ndarray) -> dict[str, float]:
    """The plain mean, with an interval over both observers and images."""
    defined = scores[np.isfinite(scores)]
    value = defined.mean() if len(defined) else np.nan
    model = try_fit(f"score ~ 1 + {CROSSED}", trials.assign(score=scores))
    test = model.mean({}) if model else UNDEFINED
    margin = test["high"] - test["estimate"]
    return {"value": value, "low": value - margin, "high": value + margin, "n": len(defined)}


def one_contrast(
    trials: pd.DataFrame, scores: np.ndarray, factors: Factors, contrast: str = GROUP
) -> Test:
    """Under the strict model."""
    table, factors = factors.narrowed(trials.assign(score=scores), contrast)
    return _test(try_fit(factors.formula(), table), factors, contrast)


def _test(model: MixedModel | None, factors: Factors, contrast: str) -> Test:
    return model.test(factors.weights(model, contrast)) if model else dict(UNDEFINED)


def compare_groups(trials: pd.DataFrame, scores: np.ndarray, factors: Factors) -> dict[str, Any]:
    """Every contrast under the strict model, with the thesis's p-value beside it."""
    table = trials.assign(score=scores)
    found, models = {}, {}
    for contrast in factors.contrasts():
        rows, own = factors.narrowed(table, contrast)
        if own not in models:
            models[own] = [try_fit(own.formula(strict), rows) for strict in (True, False)]
        strict, thesis = models[own]
        found[contrast] = _test(strict, own, contrast) | {
            "p_thesis": _test(thesis, own, contrast)["p"],
            "singular": bool(strict and strict.singular),
        }
    return found
