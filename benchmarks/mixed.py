"""Mixed models on 55,000 synthetic rows, beside R's lmerTest and statsmodels' MixedLM.

Each side is timed from a table in memory to a summary with its tests.
"""

import shutil
import subprocess
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from measure import best_time, crohnlab, report, report_ratio

from crohnlab.gaze.models import Factors
from crohnlab.stats.mixed.model import fit_mixed

R_SCRIPT = """
suppressMessages(library(lmerTest)); given <- commandArgs(TRUE)
table <- read.csv(given[1], stringsAsFactors = TRUE)
cat(min(replicate(3, system.time(summary(lmer(as.formula(given[2]), table)))[["elapsed"]])))
"""


def scores(observers: int, images: int, folds: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    observer, image, _ = np.indices((observers, images, folds)).reshape(3, -1)
    group, label = observer % 2, image % 2
    score = rng.normal(0, 0.8, len(image)) + 0.1 * group * label
    for codes, deviation in (
        (observer, 0.3),
        (image, 0.5),
        (2 * observer + label, 0.1),
        (2 * image + group, 0.2),
    ):
        score += rng.normal(0, deviation, codes.max() + 1)[codes]
    names = {"observer": observer, "image": image, "group": group, "label": label}
    return pd.DataFrame(
        {name: np.char.add(name, codes.astype(str)) for name, codes in names.items()}
    ).assign(score=score)


def ours(formula: str, table: pd.DataFrame) -> object:
    return fit_mixed(formula, table).summary()


def mixed_lm(table: pd.DataFrame) -> object:
    crossed = {name: f"0 + C({name})" for name in ("observer", "image")}
    model = smf.mixedlm("score ~ group * label", table, "0", crossed, groups=np.ones(len(table)))
    return model.fit().summary()


if __name__ == "__main__":
    table, factors = scores(22, 250, 10), Factors(("", ""), ("", ""))
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.to_csv(file.name, index=False)
        for strict, name, target in ((True, "strict", 2), (False, "thesis's", 10)):
            formula = factors.formula(strict)
            seconds = best_time(partial(ours, formula, table))
            if shutil.which("Rscript"):
                theirs = subprocess.check_output(["Rscript", "-e", R_SCRIPT, file.name, formula])
                report_ratio(f"The {name} model, against lmerTest", float(theirs), seconds, target)
            else:
                report(f"The {name} model (no Rscript to compare with)", f"{seconds:.3g} s")
        report_ratio(
            "The thesis's model, against MixedLM",
            best_time(partial(mixed_lm, table), 1),
            seconds,
            100,
        )
        whole = crohnlab("mixed", file.name, "--formula", formula)
        report("mixed, the whole command", f"{whole.seconds:.2f} s")
    large = scores(22, 2500, 10)
    report(
        "The strict model, 550,000 rows",
        f"{best_time(partial(ours, factors.formula(), large), 1):.3g} s",
    )
