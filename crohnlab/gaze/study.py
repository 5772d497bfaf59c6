"""A gaze study's folder: its images, observers, fixations and answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.yaml_text import read_yaml
from crohnlab.data.columns import COLUMN_ALIASES
from crohnlab.data.layouts import find_table
from crohnlab.errors import UserError, listed, suggestion
from crohnlab.files.formats import check_format
from crohnlab.files.images import MAX_PIXELS, collect_images, image_size
from crohnlab.files.sheets import Sheet, read_sheet, same_spelling
from crohnlab.gaze.names import NameMatcher

SETTINGS_FILE, STIMULI_FOLDER = "study.yaml", "stimuli"
# By table: the columns that it needs, and those that it may have.
TABLES = {
    "fixations": (("observer", "image", "x", "y"), ("duration_ms",)),
    "images": (("image",), ("label", "width", "height", "pixels_per_degree")),
    "observers": (("observer",), ("group", "votes")),
    "answers": (("observer", "image", "label"), ()),
}
ALIASES = {
    "image": ("stimulus", *COLUMN_ALIASES["image"]),
    "observer": ("participant", "subject", "reader"),
    "label": ("answer", "diagnosis", "class"),
}
PADDINGS = {"zero": "constant", "reflect": "reflect"}  # our word, and SciPy's
SETTINGS = ("format", "pixels_per_degree", "sigma_degrees", "padding", "synthetic")
MAX_OBSERVERS = 1000


@dataclass(frozen=True)
class Study:
    """A gaze study, as `read_study` gives it.

    Attributes:
        images: By name: `label`, `width`, `height`, and `sigma`, the blur in pixels.
        observers: By name: `group`, and `votes`, whether their answers decide the labels.
        fixations: `observer`, `image`, `x` and `y` of the fixations that lie inside their image.
        answers: `observer`, `image` and `label`, if the observers gave diagnoses.
        stimuli: The image files by name. Empty if the study has none.
        padding: How the blur treats an image's edge, in SciPy's word.
        outside: How many fixations were dropped for lying outside their image.
        lost: How many were dropped for having no position.
        notes: Sentences about what the folder holds and was not read.
    """

    folder: Path
    images: pd.DataFrame
    observers: pd.DataFrame
    fixations: pd.DataFrame
    answers: Sheet | None
    stimuli: dict[str, Path]
    padding: str
    synthetic: bool
    outside: int
    lost: int
    notes: tuple[str, ...] = ()

    def own_files(self) -> list[Path]:
        """The paths that the study's own tables have or would have. No output may take them."""
        tables = (find_table(self.folder, stem) or self.folder / f"{stem}.csv" for stem in TABLES)
        return [*tables, self.folder / SETTINGS_FILE]

    def fixated_sizes(self) -> np.ndarray:
        """The width and height (fixations, 2) of the image that each fixation is on."""
        return self.images.loc[self.fixations["image"], ["width", "height"]].to_numpy()


@dataclass(frozen=True)
class _Settings:
    pixels_per_degree: float
    sigma_degrees: float
    padding: str
    synthetic: bool


def is_study(folder: Path) -> bool:
    """Whether the folder has a table of fixations."""
    return folder.is_dir() and find_table(folder, "fixations") is not None


def read_study(folder: Path | str) -> Study:
    """Read and check a study's folder, as `gaze import` writes it or as made by hand.

    Example:
        >>> study = read_study("study")
        >>> study.fixations.groupby("observer").size()
    """
    folder = Path(folder)
    if not is_study(folder) or not (folder / SETTINGS_FILE).is_file():
        raise UserError(
            f"{folder} is not a gaze study: it needs fixations.csv and {SETTINGS_FILE}. "
            "Make one with `crohnlab gaze import`."
        )
    settings = _read_settings(folder / SETTINGS_FILE)
    has_stimuli = (folder / STIMULI_FOLDER).is_dir()
    stimuli = collect_images([folder / STIMULI_FOLDER]) if has_stimuli else {}
    sheets = {
        stem: read_sheet(path, required, optional, ALIASES)
        for stem, (required, optional) in TABLES.items()
        if (path := find_table(folder, stem))
    }
    images = _images(folder, sheets.get("images"), stimuli, settings)
    observers = _observers(sheets.get("observers"), sheets["fixations"])

    def with_known_names(sheet: Sheet) -> Sheet:
        sheet = _resolved(sheet, "image", images.index, "among the study's images")
        return _resolved(sheet, "observer", observers.index, "in observers.csv")

    fixations, outside, lost = _fixations_inside(with_known_names(sheets["fixations"]), images)
    return Study(
        folder,
        images,
        observers,
        fixations,
        with_known_names(sheets["answers"]) if "answers" in sheets else None,
        stimuli,
        settings.padding,
        settings.synthetic,
        outside,
        lost,
        tuple(note for stem, sheet in sheets.items() for note in _unread(sheet, *TABLES[stem])),
    )


def _unread(sheet: Sheet, required: Sequence[str], optional: Sequence[str]) -> list[str]:
    if not (unread := [name for name in sheet.cells if name not in (*required, *optional)]):
        return list(sheet.notes)
    return [
        *sheet.notes,
        f"Columns of {sheet.source.name} that are not read: {listed(unread)}. Only these are: "
        f"{listed([*required, *optional])}.",
    ]


def _read_settings(path: Path) -> _Settings:
    settings = {"format": "1", "sigma_degrees": "1", "padding": "zero"} | read_yaml(path)
    for key in settings:
        if key not in SETTINGS:
            raise UserError(f"{path}: '{key}' is not a setting. {suggestion(key, SETTINGS)}")
    if (padding := str(settings["padding"])) not in PADDINGS:
        raise UserError(f"{path}: padding cannot be '{padding}'. Write zero or reflect.")

    def positive(key: str) -> float:
        text = str(settings.get(key, "")).replace(",", ".")
        if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 10_000:
            raise UserError(f"{path}: {key} must be a positive number, as in `{key}: 1`.")
        return float(text)

    check_format(path, int(positive("format")))
    synthetic = str(settings.get("synthetic", "")).lower() == "true"
    return _Settings(
        positive("pixels_per_degree"), positive("sigma_degrees"), PADDINGS[padding], synthetic
    )


def _resolved(sheet: Sheet, column: str, known: Iterable[str], where: str) -> Sheet:
    """The sheet with a column's names spelled as the known ones are."""
    sheet.require_filled(column)
    match, written = NameMatcher(known), sheet.cells[column]
    names = written.map({name: match(name) for name in written.unique()})
    if names.isna().any():
        raise sheet.error(names.isna(), column, f"is not {where}. Add it, or fix the name.")
    return sheet.with_cells(sheet.cells.assign(**{column: names}))


def _indexed(sheet: Sheet, column: str) -> pd.DataFrame:
    sheet = sheet.with_cells(sheet.cells.drop_duplicates())
    if (repeated := sheet.cells[column].duplicated()).any():
        raise sheet.error(repeated, column, "is listed twice, with other values. Keep one row.")
    return sheet.cells.set_index(column).sort_index()


def _fixations_inside(sheet: Sheet, images: pd.DataFrame) -> tuple[pd.DataFrame, int, int]:
    """The fixations inside their image, how many are outside, and how many have no position."""
    points = np.column_stack([sheet.numbers(axis, allow_missing=True) for axis in "xy"])
    sizes = images.loc[sheet.cells["image"], ["width", "height"]].to_numpy()
    inside, lost = ((points >= 0) & (points < sizes)).all(axis=1), np.isnan(points).any(axis=1)
    if not inside.any() or np.median(points[inside].max(axis=1)) <= 1:
        raise UserError(
            f"{sheet.source}: x and y are not image pixels. Count them from the image's top-left "
            "corner. `gaze import` converts from the screen's pixels, and from fractions."
        )
    fixations = sheet.cells[["observer", "image"]].assign(x=points[:, 0], y=points[:, 1])
    return fixations[inside], int((~inside & ~lost).sum()), int(lost.sum())


def _images(
    folder: Path, sheet: Sheet | None, stimuli: dict[str, Path], settings: _Settings
) -> pd.DataFrame:
    if not stimuli and (sheet is None or not {"width", "height"} <= set(sheet.cells)):
        raise UserError(f"{folder} needs a stimuli folder, or width and height in images.csv.")
    sheet = sheet or Sheet(folder / STIMULI_FOLDER, pd.DataFrame({"image": list(stimuli)}))
    if stimuli:
        sheet = _resolved(sheet, "image", stimuli, f"in {folder / STIMULI_FOLDER}")
    measures = {}
    for column in {"width", "height", "pixels_per_degree"} & set(sheet.cells):
        has_default = bool(stimuli) or column == "pixels_per_degree"
        values = measures[column] = sheet.numbers(column, allow_missing=has_default)
        if (bad := (values < 1e-3) | (values > MAX_PIXELS**0.5)).any():
            raise sheet.error(bad, column, "is out of range. Give it in pixels.")
    images = _indexed(sheet.with_cells(sheet.cells.assign(**measures)), "image")
    if stimuli:
        images = images.reindex(sorted(stimuli))
        images[["width", "height"]] = [image_size(stimuli[name]) for name in images.index]
    images = images.reindex(columns=["label", "width", "height", "pixels_per_degree"])
    degree = images.pop("pixels_per_degree").fillna(settings.pixels_per_degree)
    labels = images["label"].astype(object).fillna("").astype(str)
    images = images.assign(label=labels, sigma=degree * settings.sigma_degrees)
    return images.astype({"width": int, "height": int})


def _observers(sheet: Sheet | None, fixations: Sheet) -> pd.DataFrame:
    if sheet is None:
        names = same_spelling(fixations.cells["observer"]).unique()
        sheet = fixations.with_cells(pd.DataFrame({"observer": names}))
    if len(sheet.cells) > MAX_OBSERVERS:
        raise UserError(
            f"{sheet.source} is over the limit of {MAX_OBSERVERS:,} observers. Check its columns."
        )
    cells = sheet.cells.reindex(columns=["observer", "group", "votes"], fill_value="")
    if (empty := cells["group"] == "").any() and not empty.all():
        raise sheet.error(empty, "observer", "has no group. Give every observer one, or none.")
    votes = cells["votes"].str.lower()
    yes, no = votes.isin(["", "yes", "y", "true", "1"]), votes.isin(["no", "n", "false", "0"])
    if not (yes | no).all():
        raise sheet.error(~(yes | no), "votes", "is neither yes nor no. Write one of them.")
    cells = cells.assign(group=same_spelling(cells["group"]), votes=yes)
    return _indexed(sheet.with_cells(cells), "observer")
