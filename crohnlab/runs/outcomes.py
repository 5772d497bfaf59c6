"""Whether a network was right about each frame, in words."""

import numpy as np

from crohnlab.data.classes import LESION, NORMAL, Classes, crohn_name
from crohnlab.runs.decision import DecisionRule


def in_classes(label: str, classes: Classes) -> str:
    """The model's class for a study's label; else "lesion" if it is one; else empty."""
    if (name := classes.find(label)) in classes.names:
        return name
    if label == "normal":
        return classes.negative or ""
    is_lesion = label == LESION or crohn_name(label) not in (None, NORMAL)
    return LESION if classes.negative and is_lesion else ""


def outcomes(
    labels: np.ndarray,
    probabilities: np.ndarray,
    classes: Classes,
    rule: DecisionRule,
) -> np.ndarray:
    """True or false positive or negative under `rule`; right or wrong with no normal class."""
    if (negative := classes.negative_index) is None:
        right = np.array(classes.names)[probabilities.argmax(axis=1)] == labels
        named = np.where(right, "right", "wrong")
    else:
        flagged = rule.flags(probabilities, negative)
        right = flagged == (labels != classes.negative)
        named = np.where(right, "true ", "false ") + np.where(flagged, "positive", "negative")
    return np.where(labels == "", "", named)


def is_right(named_outcomes: np.ndarray) -> np.ndarray:
    """Which of the outcomes that `outcomes` named are right answers."""
    return np.isin(named_outcomes, ["right", "true positive", "true negative"])


def accuracy(named_outcomes: np.ndarray) -> float:
    """The share of right answers among the frames that have a label, or NaN if none has."""
    known = named_outcomes[named_outcomes != ""]
    return float(is_right(known).mean()) if len(known) else np.nan
