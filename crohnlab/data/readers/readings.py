"""Readers' answers, from a table with a row for each reading or a column for each reader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crohnlab.data.classes import INCONCLUSIVE, Classes, infer_classes
from crohnlab.data.identity import ID_COLUMNS, id_keys
from crohnlab.data.names import image_ids
from crohnlab.data.readers.answer_columns import find_label_column, find_reader_columns, shape_error
from crohnlab.data.readers.table import ROLES, read_readings_table
from crohnlab.data.readers.vocabulary import Vocabulary
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.sheets import Sheet, TableSource, name_key, same_spelling

SELECTOR, INDEPENDENT, CONSENSUS = 1, 2, 3
PHASE_NAMES = {"selector": SELECTOR, "independent": INDEPENDENT, "consensus": CONSENSUS}
MANIFEST_COLUMNS = ("fold", "mask")  # a manifest gives these a meaning, so they name no reader
READING = ["image", "reader", "phase"]
MAX_READERS = 100


@dataclass(frozen=True)
class Readings:
    """What each reader said of each frame.

    Attributes:
        answers: The columns image, reader, phase and label, with one row for each reading.
        classes: The classes that the labels belong to, besides `inconclusive`.
        frames: A row for each image, with its ids and the unused columns that describe it.
        assisted: How many readings were left out because a model helped.
        notes: Sentences for the user on how the table was read, and what in it was not.
    """

    answers: pd.DataFrame
    classes: Classes
    frames: Sheet
    assisted: int
    notes: tuple[str, ...]

    @property
    def source(self) -> Path:
        """The table's file."""
        return self.frames.source

    def matrix(self, *phases: int) -> pd.DataFrame:
        """Images by readers. A reader who took part in several of `phases` counts once."""
        rows = self.answers[self.answers["phase"].isin(phases)].sort_values("phase", kind="stable")
        rows = rows.drop_duplicates(["image", "reader"], keep="last")
        return rows.pivot(index="image", columns="reader", values="label")


def read_readings(
    source: TableSource,
    classes: Sequence[str] | None = None,
    negative: str | None = None,
    columns: Mapping[str, str] | None = None,
    readers: Sequence[str] | None = None,
) -> Readings:
    """Read a table with a row for each reading, or with a column for each reader.

    Args:
        source: The table's path, or a DataFrame.
        classes: The classes from the least to the most severe. By default, the labels that occur.
        negative: The normal class, if it has no usual name.
        columns: The table's own name for image, reader, label, phase, mode or an id.
        readers: The readers' columns. By default, those that share one vocabulary.

    Example:
        >>> readings = read_readings(Path("export.csv"), columns={"label": "choice"})
        >>> readings.matrix(INDEPENDENT)  # images by readers
    """
    sheet = read_readings_table(source, columns or {}, readers or ())
    return parse_readings(sheet, classes, negative, readers)


def parse_readings(
    sheet: Sheet,
    classes: Sequence[str] | None = None,
    negative: str | None = None,
    readers: Sequence[str] | None = None,
) -> Readings:
    """As `read_readings`, from a sheet of text whose columns have their standard names."""
    sheet.require_filled("image")
    sheet = sheet.with_cells(sheet.cells.assign(image=image_ids(sheet.cells["image"])))
    vocabulary = Vocabulary(classes, negative)
    rows, unused = _row_for_each_reading(sheet, vocabulary, readers)
    frames = _frames(sheet, unused)
    rows = _row_for_each_finding(rows, vocabulary)
    rows.require_filled("reader")
    # "Dr A" and "dr a" are one reader; counting two would give them two votes.
    cells = rows.cells.assign(reader=same_spelling(rows.cells["reader"]), phase=_phases(rows))
    is_assisted = _is_assisted(rows)
    rows = rows.with_cells(cells[~is_assisted])
    if rows.cells.empty:
        raise UserError(
            f"{sheet.source} has no blind reading. Model-assisted readings do not count."
        )
    if rows.cells["reader"].nunique() > MAX_READERS:
        raise UserError(
            f"{sheet.source} is over the limit of {MAX_READERS} readers. Check its columns."
        )
    all_classes = infer_classes(rows.cells["label"], classes, negative)
    labels = all_classes.standardise(rows, "label", "For other labels, declare the classes.")
    rows = _with_note_on_slips(rows.with_cells(rows.cells.assign(label=labels)), vocabulary)
    answers = _most_severe(rows, all_classes)
    assisted = len(cells[is_assisted].drop_duplicates(READING))
    return Readings(answers.cells, all_classes, frames, assisted, answers.notes)


def _row_for_each_reading(
    sheet: Sheet, vocabulary: Vocabulary, readers: Sequence[str] | None
) -> tuple[Sheet, list[str]]:
    """The readings with the columns `reader` and `label`, and the columns that were not used."""
    cells = sheet.cells
    others = [name for name in cells if name not in ROLES]
    candidates = [name for name in others if name_key(name) not in MANIFEST_COLUMNS]
    shared = [name for name in ("image", "phase", "mode") if name in cells]
    if not readers and "reader" in cells:
        used = ["reader", "label"]
        if "label" not in cells:
            used[1] = find_label_column(sheet, candidates, vocabulary)
            sheet = sheet.with_note(f"The answers were read from the column {used[1]}.")
        rows = cells[[*shared, *used]].rename(columns={used[1]: "label"})
    else:
        if not readers and "label" in cells:
            raise shape_error(sheet, candidates)
        used = list(readers or find_reader_columns(sheet, candidates, vocabulary))
        if not readers:
            names = listed(used, most=MAX_READERS)
            sheet = sheet.with_note(f"Each of these columns counts as a reader: {names}.")
        rows = pd.concat(cells[shared].assign(reader=name, label=cells[name]) for name in used)
        rows = rows[rows["label"] != ""]
    if unused := [name for name in cells if name not in (*shared, *used, *ID_COLUMNS)]:
        sheet = sheet.with_note(f"These columns were not used: {listed(unused, most=30)}.")
    return sheet.with_cells(rows), unused


def _frames(sheet: Sheet, unused: Sequence[str]) -> Sheet:
    """A row for each image. Two patients' frames must not pass for one by sharing a name."""
    cells = sheet.cells
    ids = [name for name in ID_COLUMNS if name in cells]
    images = pd.factorize(cells["image"])[0]
    for name in ids:
        keys = id_keys(cells[name]).replace("", None)
        if (differs := keys.notna() & (keys != keys.groupby(images).transform("first"))).any():
            raise sheet.error(
                differs,
                "image",
                f"stands under more than one {name}. If these are different frames, put the "
                f"{name}'s folder in front of each name. If not, correct the {name}.",
            )
    by_image = cells[[*ids, *unused]].replace("", None).groupby(images)
    describing = [name for name in unused if by_image[name].nunique().max() == 1]
    filled = by_image.transform("first")[[*ids, *describing]].fillna("").astype(str)
    return sheet.with_cells(filled.assign(image=cells["image"]).drop_duplicates("image"))


def _row_for_each_finding(rows: Sheet, vocabulary: Vocabulary) -> Sheet:
    findings = vocabulary.findings_by_cell(rows.cells["label"])
    unanswered = [cell for cell, labels in findings.items() if not labels]
    is_unanswered = rows.cells["label"].isin(unanswered)
    if is_unanswered.all():
        raise UserError(f"{rows.source} holds no answer. Check its columns.")
    if unanswered:
        spellings = listed(cell or "empty" for cell in unanswered)
        answers = counted(is_unanswered.sum(), "answer is", "answers are")
        rows = rows.with_note(f"{answers} missing ({spellings}).")
    cells = rows.cells[~is_unanswered]
    return rows.with_cells(cells.assign(label=cells["label"].map(findings.get)).explode("label"))


def _phases(rows: Sheet) -> pd.Series:
    """The phase column; without it, readers named selector or consensus have those roles."""
    if "phase" not in rows.cells:
        return _name_keys(rows.cells["reader"]).map(PHASE_NAMES).fillna(INDEPENDENT).astype(int)
    numbered = {f"{prefix}{n}": n for n in PHASE_NAMES.values() for prefix in ("", "phase")}
    text = _name_keys(rows.cells["phase"]).str.replace(r"[.,]0+$", "", regex=True)
    phases = text.map(PHASE_NAMES | numbered)
    if phases.isna().any():
        problem = "is not a phase. Write 1 (selector), 2 (independent) or 3 (consensus)."
        raise rows.error(phases.isna(), "phase", problem)
    return phases.astype(int)


def _name_keys(cells: pd.Series) -> pd.Series:
    return cells.map({cell: name_key(cell) for cell in cells.unique()})


def _is_assisted(rows: Sheet) -> pd.Series:
    if "mode" not in rows.cells:
        return pd.Series(False, index=rows.cells.index)
    mode = rows.cells["mode"].str.lower()
    if (unknown := ~mode.isin(["", "blind", "assisted"])).any():
        raise rows.error(unknown, "mode", "is not a mode. Write blind or assisted.")
    return mode == "assisted"


def _with_note_on_slips(rows: Sheet, vocabulary: Vocabulary) -> Sheet:
    """Without a list of classes, a typing slip would become a class unnoticed."""
    users = rows.cells.groupby("label")["reader"].nunique()
    lone = [f"'{label}'" for label in users.index[users == 1] if not vocabulary.knows(label)]
    if not lone or users.max() == 1:
        return rows
    return rows.with_note(
        f"Only one reader wrote {listed(lone)}, which counts as a class of its own. If it is a "
        "slip, correct it. Declaring the classes refuses such labels.",
    )


def _most_severe(rows: Sheet, classes: Classes) -> Sheet:
    """One answer for each reading. Any lesion outranks a doubt, and a doubt outranks normal."""
    cells = rows.cells.drop_duplicates([*READING, "label"])
    if not classes.ordered:
        lesions = cells[~cells["label"].isin([classes.negative, INCONCLUSIVE])]
        if (is_second := lesions.duplicated(READING)).any():
            raise rows.with_cells(lesions).error(
                is_second,
                "label",
                "is this reader's second label for the image, and the classes have no order of "
                "severity. Declare the classes from least to most severe, or keep one label.",
            )
    if several := len(cells[cells.duplicated(READING)].drop_duplicates(READING)):
        readings = counted(several, "reading gives", "readings give")
        rows = rows.with_note(f"{readings} several labels, and the most severe counts.")
    cells = cells.sort_values(
        "label", key=lambda labels: labels.map(classes.severity), kind="stable"
    )
    answers = cells.drop_duplicates(READING, keep="last")[[*READING, "label"]]
    return rows.with_cells(answers.sort_values(READING).reset_index(drop=True))
