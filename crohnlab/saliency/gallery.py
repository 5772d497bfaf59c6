"""The maps that a run kept while it trained, for its report."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from crohnlab.errors import counted
from crohnlab.reporting.document import Block, Notes
from crohnlab.reporting.overlays import load_tile, sheet_figure, with_glimpses
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.outcomes import accuracy, outcomes
from crohnlab.runs.run import Run
from crohnlab.saliency.map_store import TESTED, MapIndex, MapStore, Snapshot
from crohnlab.saliency.methods import METHODS
from crohnlab.saliency.pictures import load_overlay

FRAMES_PER_OUTCOME = 3
FRAMES_OVER_EPOCHS = 2
SHOWN_EPOCHS = 7

SheetRow = tuple[str, list[np.ndarray]]


def stored_map_blocks(run: Run) -> list[Block]:
    """Figures of the maps by outcome, under the run's decision rule, and over the epochs."""
    stores = {fold.number: MapStore(fold.maps) for fold in run.finished_folds()}
    stores = {fold: store for fold, store in stores.items() if store.exists()}
    if not stores:
        return []
    rows: dict[str, list[SheetRow]] = defaultdict(list)
    blank: Counter[str] = Counter()
    for fold, store in stores.items():
        tested = store.read(TESTED)
        for method, maps in tested.maps.items():
            blank[method] += int((~maps.any(axis=(1, 2))).sum())
        for position, outcome in enumerate(_outcomes(store, tested, run.rule)):
            if len(rows[outcome]) < FRAMES_PER_OUTCOME:
                rows[outcome].append(_frame_row(store.index, tested, position, fold))
    first = next(iter(stores.values()))
    columns = ["Frame", *(METHODS[method].title for method in first.index.methods)]
    notes = ["This section shows frames: share the report only as you would share the data."]
    notes += [
        f"{METHODS[method].title} gave {counted(maps, 'blank map')}."
        for method, maps in blank.items()
        if maps
    ]
    by_outcome = [
        sheet_figure((outcome or "unlabelled").capitalize(), columns, rows[outcome])
        for outcome in sorted(rows, reverse=True)
    ]
    return [Notes(notes), *by_outcome, *_over_epochs(first, run.rule)]


def _outcomes(store: MapStore, snapshot: Snapshot, rule: DecisionRule) -> np.ndarray:
    """Worked out anew, since a run's rule can change after it has trained."""
    return outcomes(np.array(store.index.labels), snapshot.probabilities, store.classes, rule)


def _frame_row(index: MapIndex, tested: Snapshot, position: int, fold: int) -> SheetRow:
    path = Path(index.paths[position])
    caption = (
        f"{index.images[position]}\nfold {fold}\nlabel {index.labels[position]}\n"
        f"map of {tested.targets[position]}"
    )
    tiles = [load_overlay(path, maps[position], method) for method, maps in tested.maps.items()]
    return caption, [with_glimpses(load_tile(path), tested.windows[position]), *tiles]


def _over_epochs(store: MapStore, rule: DecisionRule) -> list[Block]:
    if not (epochs := store.epochs()):
        return []
    index = store.index
    picks = np.unique(np.geomspace(1, len(epochs), SHOWN_EPOCHS).round().astype(int) - 1)
    snapshots = {epochs[pick]: store.read(epochs[pick]) for pick in picks}
    lesions_first = np.argsort(np.array(index.labels) == index.negative, kind="stable")
    rows = [
        (
            f"{index.images[position]}\n{METHODS[method].title}",
            [
                load_overlay(Path(index.paths[position]), snapshot.maps[method][position], method)
                for snapshot in snapshots.values()
            ],
        )
        for position in lesions_first[:FRAMES_OVER_EPOCHS]
        for method in index.methods
    ]
    columns = []
    for epoch, snapshot in snapshots.items():
        right = accuracy(_outcomes(store, snapshot, rule))
        columns.append(f"Epoch {epoch}" + ("" if np.isnan(right) else f", {right:.0%} right"))
    note = (
        "These maps are the first finished fold's. Epoch 0 is before training, and the accuracy is "
        "that on the mapped frames."
    )
    return [sheet_figure("Over the epochs", columns, rows, note)]
