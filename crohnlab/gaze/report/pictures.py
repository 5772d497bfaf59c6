"""The pictures of the gaze report."""

import numpy as np
import pandas as pd

from crohnlab.gaze.analysis import Analysis
from crohnlab.gaze.learning import Learning
from crohnlab.gaze.map_sources import MapSeries
from crohnlab.gaze.scores import source_title
from crohnlab.gaze.scoring import viewings
from crohnlab.reporting import plots
from crohnlab.reporting.document import Figure
from crohnlab.reporting.overlays import TILE, load_tile, overlay, sheet_figure
from crohnlab.stats.maps import resize

IMAGES_PER_LABEL = 4
MOST_PICTURED_SOURCES = 5


def side_by_side(analysis: Analysis) -> Figure:
    """A few stimuli of each label, with each group's gaze and each source's map."""
    scores, study = analysis.scores, analysis.scores.study
    images = scores.trials.drop_duplicates("image").fillna({"label": ""})
    labels = images.groupby("label").head(IMAGES_PER_LABEL).set_index("image")["label"]
    sources = list(scores.sources)[:MOST_PICTURED_SOURCES]
    rows = []
    for image, observers, viewing in viewings(study, list(labels.index)):
        tile, heat = load_tile(study.stimuli[image]), viewing.heat_maps()
        tiles = [tile]
        for group in analysis.factors.groups:
            total = heat[(scores.groups[observers] == group).to_numpy()].sum(axis=0)
            tiles.append(overlay(tile, resize(total, (TILE, TILE)), blur=False))
        for source in sources:
            folds = [scores.series[position] for position in scores.sources[source]]
            tiles.append(_with_first_map(tile, image, folds))
        rows.append((f"{labels[image]}\n{image}", tiles))
    groups = (f"{group} gaze" for group in analysis.factors.groups)
    columns = ["Image", *groups, *map(source_title, sources)]
    note = (
        "The maps are those of one fold. This shows the stimuli: share the report only as you "
        "would share them."
    )
    return sheet_figure("People and machines", columns, sorted(rows, key=lambda row: row[0]), note)


def _with_first_map(tile: np.ndarray, image: str, folds: list[MapSeries]) -> np.ndarray:
    for fold in folds:
        if image in fold.loaders:
            return overlay(tile, fold.loaders[image](), fold.blur)
    return tile


def gap_curves(learning: Learning, gap: str) -> list[Figure]:
    """The groups' gap, which the report calls `gap`, against the epoch and against accuracy."""
    return [
        plots.lines(
            f"{gap} on {images}",
            {f"Fold {fold}": (own[axis], own["gap"]) for fold, own in points.groupby("fold")},
            (axis.capitalize(), gap),
            marker="o",
            joined=axis == "epoch",
        )
        for images, points in pd.DataFrame(learning.points).groupby("images", sort=False)
        for axis in ("epoch", "accuracy")
    ]
