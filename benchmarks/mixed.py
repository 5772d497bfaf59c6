"""Mixed models on synthetic tables, beside R's lmerTest and glmer, and statsmodels' MixedLM.

Each side is timed in CPU seconds on one thread, from a table in memory to a summary with its tests.
R has the controls that lme4 advises for speed: nloptwrap, and no derivatives at the optimum.
`--oracles FOLDER` takes simulated_epochs.csv and simulated_readers.csv from there, in place of the
tables of the same shape that are made here. `--large` adds tables of ten times the size, and
`--mixedlm` adds MixedLM. Each of those two takes a minute.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measure import report, report_ratio
from scipy import special
from threadpoolctl import threadpool_limits

from crohnlab.stats.mixed.model import fit_mixed
from crohnlab.stats.mixed.summary import summarise

THESIS = "score ~ group * label + (1|observer) + (1|image)"
STRICT = f"{THESIS} + (1|observer:label) + (1|image:group)"
SLOPES = "score ~ group * accuracy + (accuracy|observer) + (accuracy|image)"
BINARY = "found ~ mode + (1|reader) + (1|reader:mode) + (1|exam) + (1|lesion)"

# A first, tiny fit loads R's methods, so that only the real one is timed.
R_SCRIPT = """
suppressMessages(library(lmerTest)); given <- commandArgs(TRUE)
table <- read.csv(given[1], stringsAsFactors = TRUE); formula <- as.formula(given[2])
invisible(summary(lmer(Reaction ~ Days + (1|Subject), sleepstudy)))
invisible(summary(glmer(cbind(incidence, size - incidence) ~ (1|herd), cbpp, binomial)))
fit <- function() if (given[3] == "gaussian")
    lmer(formula, table, control = lmerControl("nloptwrap", calc.derivs = FALSE)) else
    glmer(formula, table, binomial, glmerControl("nloptwrap", calc.derivs = FALSE))
used <- system.time(rows <- coef(summary(suppressWarnings(fit()))))
cat(sprintf("[%f, [%s]]", used[[1]] + used[[2]], paste(rows[, 1], collapse = ",")))
"""


def named(**codes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({name: np.char.add(name, c.astype(str)) for name, c in codes.items()})


def by_level(rng: np.random.Generator, codes: np.ndarray, deviation: float) -> np.ndarray:
    return rng.normal(0, deviation, codes.max() + 1)[codes]


def scores(images: int) -> pd.DataFrame:
    """22 observers' scores on each image, in 10 folds."""
    rng = np.random.default_rng(0)
    observer, image, _ = np.indices((22, images, 10)).reshape(3, -1)
    group, label = observer % 2, image % 2
    score = rng.normal(0, 0.8, len(image)) + 0.1 * group * label
    score += by_level(rng, observer, 0.3) + by_level(rng, image, 0.5)
    score += by_level(rng, 2 * observer + label, 0.1) + by_level(rng, 2 * image + group, 0.2)
    return named(observer=observer, image=image, group=group, label=label).assign(score=score)


def epochs(images: int) -> pd.DataFrame:
    """22 observers' scores on each image at four stages of training, with a tenth missing."""
    rng = np.random.default_rng(0)
    observer, image, stage = np.indices((22, images, 4)).reshape(3, -1)
    accuracy = np.linspace(-0.2, 0.1, 4)[stage]
    slope = 0.9 + 0.5 * (observer % 2) + by_level(rng, observer, 0.8) + by_level(rng, image, 0.9)
    score = by_level(rng, observer, 0.2) + by_level(rng, image, 0.35) + slope * accuracy
    table = named(observer=observer, image=image, group=observer % 2)
    table = table.assign(accuracy=accuracy, score=rng.normal(score, 0.4))
    return table.sample(frac=0.9, random_state=0)


def reads(lesions: int) -> pd.DataFrame:
    """Whether 10 readers found each lesion, alone and with help. An exam has five lesions."""
    rng = np.random.default_rng(0)
    reader, lesion, mode = np.indices((10, lesions, 2)).reshape(3, -1)
    log_odds = 1 + 0.8 * mode + by_level(rng, reader, 0.5) + by_level(rng, 2 * reader + mode, 0.2)
    log_odds += by_level(rng, lesion // 5, 0.55) + by_level(rng, lesion, 1)
    table = named(reader=reader, exam=lesion // 5, lesion=lesion, mode=mode)
    return table.assign(found=rng.binomial(1, special.expit(log_odds)))


def cpu_time(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def our_time(formula: str, table: pd.DataFrame, family: str = "gaussian") -> float:
    return cpu_time(lambda: summarise(fit_mixed(formula, table, family=family)), repeats=3)


def compare(
    name: str, formula: str, table: pd.DataFrame, target: float, family: str = "gaussian"
) -> None:
    name, seconds = f"{name}, {len(table):,} rows", our_time(formula, table, family)
    if not shutil.which("Rscript"):
        report(f"{name} (no Rscript to compare with)", f"{seconds:.3g} s")
        return
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False)
        command = ["Rscript", "-e", R_SCRIPT, str(path), formula, family]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        theirs, estimates = json.loads(subprocess.check_output(command, env=one_thread))
    rival = "glmer" if family == "binomial" else "lmerTest"
    report_ratio(f"{name}, against {rival}", theirs, seconds, target)
    ours = fit_mixed(formula, table, family=family).coefficients
    gap = (abs(ours["estimate"] - estimates) / ours["se"]).max()
    report("  the estimates' largest gap, in standard errors", f"{gap:.1g}", "0.01", gap < 0.01)


def mixed_lm(table: pd.DataFrame) -> object:
    import statsmodels.formula.api as smf

    crossed = {name: f"0 + C({name})" for name in ("observer", "image")}
    model = smf.mixedlm("score ~ group * label", table, "0", crossed, groups=np.ones(len(table)))
    return model.fit().summary()


@threadpool_limits.wrap(1)
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--oracles", type=Path, metavar="FOLDER")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--mixedlm", action="store_true")
    given = parser.parse_args()

    def base(name: str, made: pd.DataFrame) -> pd.DataFrame:
        return pd.read_csv(given.oracles / f"simulated_{name}.csv") if given.oracles else made

    table = scores(250)
    compare("The thesis's model", THESIS, table, 10)
    compare("The strict model", STRICT, table, 2)
    compare("Random slopes", SLOPES, base("epochs", epochs(120)), 5)
    compare("A binary outcome", BINARY, base("readers", reads(200)), 3, "binomial")
    if given.large:
        report("The strict model, 550,000 rows", f"{our_time(STRICT, scores(2500)):.3g} s")
        compare("Random slopes", SLOPES, epochs(1200), 5)
        compare("A binary outcome", BINARY, reads(2000), 3, "binomial")
    if given.mixedlm:
        theirs = cpu_time(lambda: mixed_lm(table))
        report_ratio("The thesis's model, against MixedLM", theirs, our_time(THESIS, table), 100)


if __name__ == "__main__":
    main()
