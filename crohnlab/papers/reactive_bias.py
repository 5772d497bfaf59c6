"""Suzuki et al. (2024): three sizes of vision transformer, with and without Reactive Bias."""

from collections import defaultdict

from crohnlab.papers.workbench import MISSING, Workbench
from crohnlab.reporting.document import Cell, Rows, Table, number, percent
from crohnlab.runs.comparison import over_seeds
from crohnlab.runs.metric_tables import INTERVAL_NOTE
from crohnlab.runs.predictions import pool_folds

# Quoted: accuracy on CUB-200-2010 and on CUB-200-2011.
QUOTED = {
    ("deit_tiny_patch16_224.fb_in1k", "plain"): (64.39, 80.77),
    ("deit_tiny_patch16_224.fb_in1k", "reactive-bias"): (67.00, 81.27),
    ("deit_small_patch16_224.fb_in1k", "plain"): (69.77, 83.88),
    ("deit_small_patch16_224.fb_in1k", "reactive-bias"): (72.30, 84.26),
    ("deit_base_patch16_224.fb_in1k", "plain"): (70.33, 84.76),
    ("deit_base_patch16_224.fb_in1k", "reactive-bias"): (72.63, 85.86),
}


def accuracy(bench: Workbench) -> list[Table]:
    """Each size of transformer, plain and with the bias."""
    is_cub = bench.layout.kind == "folders" and "fold" in bench.layout.sheet.cells
    # Other data has groups to respect, and no up or down.
    settings = [] if is_cub else ["data.split=grouped", "data.folds=null", "augment.dihedral=true"]
    small = ["sweep.model.name=[test_vit]", "data.folds=1", "optim.lr=1e-3"]
    seeds = defaultdict(list)
    for levels, run in bench.train("reactive-bias-cub", small, settings)[1]:
        seeds[levels["model.name"], levels["variant"]].append(pool_folds(run))
    rows: Rows = []
    for key in dict.fromkeys([*QUOTED, *seeds]):
        ours: Cell = MISSING
        if key in seeds:
            summary = over_seeds(seeds[key])
            ours = percent((summary.multiclass or summary.binary or {})["accuracy"])
            bench.notes += [INTERVAL_NOTE, *summary.notes]
        quoted: list[Cell] = [number(value, ".2f") for value in QUOTED.get(key, ())] or ["", ""]
        rows.append([*key, ours, *quoted])
    header = ["Network", "Variant", "Accuracy, %", "CUB-200-2010 (quoted)", "CUB-200-2011 (quoted)"]
    return [Table("", header, rows)]
