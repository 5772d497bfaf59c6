"""What the model's help does to detection and to reading time, from paired readings."""

import numpy as np
import pandas as pd

from crohnlab.review.inference import as_ratio, estimate_term
from crohnlab.review.readers import AIDED, UNAIDED
from crohnlab.stats.estimate import Difference
from crohnlab.stats.mixed.design import INTERCEPT
from crohnlab.stats.mixed.variables import BINOMIAL

# The help may suit some readers, exams and lesions more than others, so each has its own slope.
DETECTION = "found ~ aided{order} + (aided||reader) + (aided||case) + (aided||lesion)"
TIME = "log_ratio ~ 1{order} + (1|reader) + (1|case)"


def detection_gain(detections: pd.DataFrame) -> Difference:
    """The odds that a reader finds a lesion when aided, over the odds when unaided.

    Args:
        detections: A row for each reading and lesion, with the columns `reader`, `exam`,
            `lesion`, `arm`, `turn` (1 or 2) and `found` (1 or 0).
    """
    table = detections[["reader", "lesion", "found"]].assign(
        case=detections["exam"],
        aided=(detections["arm"] == AIDED) - 0.5,
        second=(detections["turn"] == 2) - 0.5,
    )
    has_both_orders = (table["aided"] * table["second"]).nunique() > 1
    formula = DETECTION.format(order=" + second" if has_both_orders else "")
    if table["lesion"].nunique() == table["case"].nunique():  # each exam is then its one lesion
        formula = formula.removesuffix(" + (aided||lesion)")
    return as_ratio(estimate_term(formula, table, "aided", BINOMIAL))


def time_gain(readings: pd.DataFrame) -> Difference:
    """A reading's active time when aided, over the same reader's time on that exam unaided.

    Args:
        readings: A row for each reading, with `reader`, `exam`, `arm`, `turn` and `seconds`.
    """
    pairs = readings.pivot(index=["reader", "exam"], columns="arm", values=["seconds", "turn"])
    table = pd.DataFrame(
        {
            "log_ratio": np.log(pairs["seconds", AIDED] / pairs["seconds", UNAIDED]),
            "aided_second": pairs["turn", AIDED] - 1.5,
        }
    ).reset_index(names=["reader", "case"])
    formula = TIME.format(order=" + aided_second" if table["aided_second"].nunique() > 1 else "")
    return as_ratio(estimate_term(formula, table, INTERCEPT))
