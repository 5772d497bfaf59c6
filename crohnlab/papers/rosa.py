"""Rosa (2023): how well each complexity measure ranks models (table 1), and its sign (table 2)."""

from crohnlab.complexity.measure_runs import measure_folder, save_measures
from crohnlab.complexity.model_table import ModelColumns, read_models
from crohnlab.complexity.ranking import Ranking, rank_measures
from crohnlab.complexity.report import ranking_cell, signs_table
from crohnlab.papers.workbench import MISSING, Workbench, beside_quoted
from crohnlab.reporting.document import Rows, Table, number

STATISTICS = {"tau_b": "tau", "psi": "psi", "tau_b_test_error": "tau, test error"}
COLUMNS = [
    *((study, name) for study in ("Generic", "E1") for name in ("tau_b", "psi")),
    *((study, name) for study in ("E2", "E3") for name in ("tau_b", "tau_b_test_error")),
]
# Quoted, in the order of COLUMNS. Rosa's generic set is CIFAR-10.
QUOTED = {
    "params": (-0.251, -0.154, -0.280, -0.299, 0.331, -0.485, 0.430, -0.394),
    "inverse_margin": (-0.124, -0.121, 0.290, 0.325, -0.320, 0.281, -0.375, 0.349),
    "fro_dist": (-0.263, -0.341, 0.165, 0.139, -0.114, -0.094, -0.122, 0.052),
    "param_norm": (0.073, 0.052, -0.211, -0.288, 0.366, -0.422, -0.214, 0.120),
    "path_norm": (0.373, 0.311, 0.234, 0.288, -0.023, 0.164, -0.357, 0.339),
    "path_norm_over_margin": (0.374, 0.305, 0.281, 0.331, -0.092, 0.141, -0.436, 0.401),
    "pacbayes_flatness": (0.303, 0.346, 0.327, 0.373, -0.211, 0.144, 0.417, -0.306),
    "pacbayes_mag_flatness": (0.365, 0.315, 0.491, 0.533, -0.372, 0.381, -0.342, 0.211),
    "pacbayes_mag_init": (0.175, 0.052, -0.276, -0.297, 0.32, -0.469, 0.389, -0.387),
    "pacbayes_mag_orig": (0.41, 0.284, -0.285, -0.299, 0.32, -0.469, 0.387, -0.385),
}
BOOTSTRAP = 200
TINY = ["data.train_size=32", "data.batch_size=16", "trainer.max_epochs=200", "seed=0"]
TINY_VGG = [*TINY, "family.width=8", "sweep.family.depth=[2,3,4]", "optim.lr=3e-3", "data.folds=1"]
TINY_NIN = [*TINY, "family.width=16", "sweep.family.depth=[2,3,4]", "optim.name=adam"]
TINY_NIN += ["model.dropout=0", "optim.weight_decay=0", "data.split=grouped", "data.folds=null"]
SMALL = {
    "Generic": [*TINY_NIN, "optim.stop_loss=0.5"],
    "E1": [*TINY_VGG, "optim.stop_loss=0.8"],
    "E2": [*TINY_VGG, "optim.patience=2"],
    "E3": [*TINY_VGG, "optim.patience=2"],
}


def _ranking(bench: Workbench, study: str) -> Ranking | None:
    """Train and measure one study's models. None if there are too few to rank."""
    recipe, settings = f"rosa-{study.lower()}", []
    if study == "Generic":
        if bench.generic is None:
            bench.notes.append("No generic data set was given. Add GENERIC=, or --generic.")
            return None
        recipe, settings = "rosa-nin", [f"data.root={bench.generic}"]
    folder, runs = bench.train(recipe, SMALL[study], settings)
    outcomes = [fold.outcome() for _, run in runs for fold in run.finished_folds()]
    if (converged := sum(outcome.converged is not False for outcome in outcomes)) < 2:
        if runs:
            bench.notes.append(f"{study}: under two models converged.")
        return None
    measured = measure_folder(folder)
    save_measures(measured, folder, folder / "complexity.csv", overwrite=False)
    bench.notes.append(
        f"{study}: {converged:,} of {len(outcomes):,} models converged, and are ranked."
    )
    axes = [axis for axis in runs[0][0] if axis != "seed"]
    columns = ModelColumns("gap", axes, "repeat", list(QUOTED))
    return rank_measures(read_models(measured.models, columns), BOOTSTRAP)


def measures(bench: Workbench) -> list[Table]:
    """Each measure's rank correlations in the four studies, and whether their signs agree."""
    rankings = {study: ranking for study in SMALL if (ranking := _ranking(bench, study))}
    rows: Rows = []
    for index, (measure, quoted) in enumerate(QUOTED.items()):
        rows.append([measure])
        for (study, statistic), value in zip(COLUMNS, quoted, strict=True):
            ranking = rankings.get(study)
            ours = ranking_cell(ranking.measures[index], statistic) if ranking else MISSING
            rows[-1] += [ours, number(value)]
    bench.notes.append(
        "Kendall's tau-b and granulated psi, against the gap unless marked, with 95% bootstrap "
        "intervals. Rosa's E1 to E3 are on breast ultrasound."
    )
    titles = [f"{study} {STATISTICS[statistic]}" for study, statistic in COLUMNS]
    table = Table("", ["Measure", *beside_quoted(titles)], rows)
    return [table, signs_table(rankings)] if len(rankings) > 1 else [table]
