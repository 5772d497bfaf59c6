"""The true labels in a table of predictions, spelled as the table's classes are."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from crohnlab.data.classes import LESION, NORMAL, Classes, crohn_name
from crohnlab.data.label_map import LabelMap
from crohnlab.errors import UserError, counted, listed, suggestion
from crohnlab.files.sheets import Sheet, name_key
from crohnlab.runs.predictions import PREFIX, Predictions
from crohnlab.runs.table_options import UNKNOWN


def no_labels_error(sheet: Sheet, is_second: bool) -> UserError:
    """The error for a table with no labels. `is_second` says that `--labels` named it."""
    other_remedy = "" if is_second else ", or give a second table of labels with --labels"
    return UserError(
        f"{sheet.source} has no column named label. Its columns are: {listed(sheet.cells, 20)}. "
        f"Name the one with the true labels as in --columns 'label=COLUMN'{other_remedy}."
    )


def require_same_labels(pooled: Predictions, second: Sheet) -> None:
    """Refuse other labels for a run: its temperatures, thresholds and holdout rest on its own."""
    if "label" not in second.cells or not pooled.run:
        return
    given = (second.cells["label"] != "").to_numpy()
    cells = second.cells[given]
    mapped = _mapped(cells["label"], pooled.run.config.data.map, pooled.classes)
    labels = labels_in(pooled.classes, second.with_cells(cells.assign(label=mapped)))
    if (differs := labels.to_numpy() != pooled.table["label"].to_numpy()[given]).any():
        raise UserError(
            f"{second.source} labels {counted(differs.sum(), 'frame')} otherwise than "
            f"{pooled.source} does ({listed(labels.index[differs], 3)}). To score the run on those "
            f"labels, evaluate {pooled.run.predictions} in place of the folder."
        )


def _mapped(labels: pd.Series, entries: Mapping[str, str], classes: Classes) -> pd.Series:
    """The labels, with those that are no class sent through a run's `data.map`."""
    label_map = LabelMap(entries, entries, classes.negative)
    unknown = [label for label in labels.unique() if not classes.find(label)]
    return labels.replace({label: label_map.translate(label) for label in unknown})


def labelled_rows(sheet: Sheet) -> Sheet:
    """Leave out the rows whose label is missing, unless a class has that very name."""
    if "label" not in sheet.cells:
        return sheet
    classes = {name_key(column.lower().removeprefix(PREFIX)) for column in sheet.cells}
    labels = sheet.cells["label"]
    missing = labels.str.casefold().isin(
        {word for word in UNKNOWN if name_key(word) not in classes}
    )
    if missing.all():
        raise UserError(f"{sheet.source} has no frame with a label, so there is nothing to score.")
    if not missing.any():
        return sheet
    note = f"Left out, with no label: {counted(missing.sum(), 'frame')}."
    return sheet.with_cells(sheet.cells[~missing]).with_note(note)


def labels_in(classes: Classes, sheet: Sheet, column: str = "label") -> pd.Series:
    """The labels as `classes` spells them. Against a class `lesion`, Crohn's lesions are that."""

    def spelled(label: str) -> str | None:
        is_lesion = len(classes.names) == 2 and crohn_name(label) not in (None, NORMAL)
        return classes.find(label) or (classes.find(LESION) if is_lesion else None)

    typed = sheet.cells[column]
    labels = typed.map({label: spelled(label) for label in typed.unique()})
    if (unknown := labels.isna()).any():
        hint = suggestion(typed[unknown].iloc[0], classes.names)
        problem = f"is not a known class. {hint} Each class needs a {PREFIX} column."
        raise sheet.error(unknown, column, problem)
    return labels


def with_consensus_in(classes: Classes, sheet: Sheet) -> pd.DataFrame:
    """The cells with any `consensus` column spelled like the labels, or dropped if it has none."""
    cells = sheet.cells
    if "consensus" not in cells:
        return cells
    given = cells[~cells["consensus"].str.casefold().isin(UNKNOWN)]
    consensus = labels_in(classes, sheet.with_cells(given), "consensus")
    if not consensus.isin(classes.names).any():
        return cells.drop(columns="consensus")
    return cells.assign(consensus=consensus.reindex(cells.index, fill_value=""))


def without_inconclusive(predictions: Predictions) -> Predictions:
    """Leave out the frames whose label is a doubt, with a note that counts them."""
    doubtful = ~predictions.table["label"].isin(predictions.classes.names).to_numpy()
    if doubtful.all():
        raise UserError(f"{predictions.source} has only inconclusive labels, and nothing to score.")
    if not doubtful.any():
        return predictions
    note = f"Left out, labelled inconclusive: {counted(doubtful.sum(), 'frame')}."
    return replace(predictions.take(~doubtful), notes=(*predictions.notes, note))
