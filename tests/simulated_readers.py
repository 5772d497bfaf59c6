"""Simulated reader studies, in which the help suits some readers, exams and lesions better."""

import numpy as np
import pandas as pd
from scipy.special import expit


def simulate(seed, log_odds=0.0, time_ratio=1.0, readers=6, exams=16, lesions=3):
    """Gives the detections and the readings. A second reading is both sharper and quicker."""
    rng = np.random.default_rng(seed)
    cells = [range(readers), range(exams), ["unaided", "aided"], range(lesions)]
    table = pd.MultiIndex.from_product(cells, names=["reader", "exam", "arm", "lesion"])
    table = table.to_frame(index=False)
    table["lesion"] += table["exam"] * lesions
    is_aided = table["arm"] == "aided"
    table["turn"] = 1 + (is_aided == (table["reader"] + table["exam"]) % 2)
    aided, second = is_aided - 0.5, table["turn"] - 1.5

    def effects(**spreads):
        return sum(rng.normal(0, sd, table[c].max() + 1)[table[c]] for c, sd in spreads.items())

    help_given = log_odds + effects(reader=0.3, exam=0.3, lesion=0.7)
    chance = expit(
        0.6 + effects(reader=0.5, exam=0.5, lesion=1) + aided * help_given + 0.3 * second
    )
    table["found"] = (rng.random(len(table)) < chance).astype(int)
    speed = np.log(time_ratio) + effects(reader=0.1, exam=0.1)
    typical = np.log(1800) + effects(reader=0.3, exam=0.3) + aided * speed - 0.2 * second
    table["seconds"] = np.exp(typical + rng.normal(0, 0.15, len(table)))
    table = table.astype({"reader": str, "exam": str, "lesion": str})
    return table, table.drop_duplicates(["reader", "exam", "arm"])
