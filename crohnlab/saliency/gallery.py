"""The maps that a run kept while it trained, for its report."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from crohnlab.data.classes import Classes
from crohnlab.reporting.document import Block, Notes
from crohnlab.reporting.overlays import load_tile, sheet_figure, with_glimpses
from crohnlab.runs.outcomes import outcomes
from crohnlab.runs.run import Run
from crohnlab.saliency.map_store import TESTED, MapStore
from crohnlab.saliency.methods import METHODS
from crohnlab.saliency.pictures import load_overlay

FRAMES_PER_OUTCOME = 3
FRAMES_OVER_EPOCHS = 2
SHOWN_EPOCHS = 7


def stored_map_blocks(run: Run) -> list[Block]:
    stores = {fold.number: MapStore(fold.maps) for fold in run.finished_folds()}
    stores = {fold: store for fold, store in stores.items() if store.exists()}
    if not stores:
        return []
    first = next(iter(stores.values()))
    methods = first.index["methods"]
    classes = Classes(tuple(first.index["classes"]), first.index["negative"])
    rows: dict[str, list[tuple[str, list[np.ndarray]]]] = defaultdict(list)
    blank = dict.fromkeys(methods, 0)
    for fold, store in stores.items():
        tested, index = store.read(TESTED), store.index
        for method in methods:
            blank[method] += int((~tested.maps[method].any(axis=(1, 2))).sum())
        for at, outcome in enumerate(
            outcomes(np.array(index["labels"]), tested.probabilities, classes)
        ):
            if len(rows[outcome]) < FRAMES_PER_OUTCOME:
                path = Path(index["paths"][at])
                image, label = index["images"][at], index["labels"][at]
                caption = f"{image}\nfold {fold}\nlabel {label}\nmap of {tested.targets[at]}"
                tiles = [load_overlay(path, tested.maps[method][at], method) for method in methods]
                rows[outcome].append(
                    (caption, [with_glimpses(load_tile(path), tested.windows[at]), *tiles])
                )
    columns = ["Frame", *(METHODS[method].title for method in methods)]
    notes = ["This section shows frames: share the report only as you would share the data."]
    notes += [f"{METHODS[name].title} is blank for {n:,} maps." for name, n in blank.items() if n]
    by_outcome = [
        sheet_figure((outcome or "unlabelled").capitalize(), columns, rows[outcome])
        for outcome in sorted(rows, reverse=True)
    ]
    return [Notes(notes), *by_outcome, *_over_epochs(first)]


def _over_epochs(store: MapStore) -> list[Block]:
    if not (epochs := store.epochs()):
        return []
    index = store.index
    picks = np.unique(np.geomspace(1, len(epochs), SHOWN_EPOCHS).round().astype(int) - 1)
    snapshots = {epochs[pick]: store.read(epochs[pick]) for pick in picks}
    lesions_first = np.argsort(np.array(index["labels"]) == index["negative"], kind="stable")
    rows = [
        (
            f"{index['images'][at]}\n{METHODS[method].title}",
            [
                load_overlay(Path(index["paths"][at]), one.maps[method][at], method)
                for one in snapshots.values()
            ],
        )
        for at in lesions_first[:FRAMES_OVER_EPOCHS]
        for method in index["methods"]
    ]
    columns = [
        f"Epoch {epoch}" + ("" if np.isnan(one.accuracy) else f", {one.accuracy:.0%} right")
        for epoch, one in snapshots.items()
    ]
    note = "The first finished fold. Epoch 0 is before training; accuracy is on the mapped frames."
    return [sheet_figure("Over the epochs", columns, rows, note)]
