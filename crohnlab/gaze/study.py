"""A gaze study's folder."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.config.yaml_text import read_yaml
from crohnlab.data.layouts import COLUMN_ALIASES, find_table
from crohnlab.errors import UserError, suggestion
from crohnlab.files.formats import check_format
from crohnlab.files.images import IMAGE_SUFFIXES, MAX_PIXELS, collect_images, image_size
from crohnlab.files.sheets import same_spelling
from crohnlab.files.tables import cell_error, numbers, read_table, require_filled

ALIASES = {
    "image": ("stimulus", *COLUMN_ALIASES["image"]),
    "observer": ("participant", "subject", "reader"),
    "label": ("answer", "diagnosis", "class"),
}
PADDINGS = {"zero": "constant", "reflect": "reflect"}
SETTINGS = ("format", "pixels_per_degree", "sigma_degrees", "padding", "synthetic")
MAX_OBSERVERS = 1000


class NameMatcher:
    """Finds a name among known ones: as written, else by its stem in any case, if unique."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = set(known)
        self.by_stem = defaultdict(list)
        for name in self.known:
            self.by_stem[self._stem(name)].append(name)

    @staticmethod
    def _stem(name: str) -> str:
        path = PurePosixPath(name.replace("\\", "/").casefold())
        return path.stem if path.suffix in (*IMAGE_SUFFIXES, ".npy") else path.name

    def __call__(self, name: str) -> str | None:
        if name in self.known:
            return name
        found = self.by_stem.get(self._stem(name), [])
        return found[0] if len(found) == 1 else None


@dataclass
class Study:
    folder: Path
    images: pd.DataFrame  # by name: label, width, height, sigma (in pixels)
    observers: pd.DataFrame  # by name: group, votes
    fixations: pd.DataFrame  # observer, image, x, y: those inside their image
    answers: pd.DataFrame | None  # observer, image, label
    stimuli: dict[str, Path]
    padding: str
    synthetic: bool
    outside: int  # points that were not inside their image
    lost: int  # rows with no position


def is_study(folder: Path) -> bool:
    return folder.is_dir() and find_table(folder, "fixations") is not None


def read_study(folder: Path) -> Study:
    if not is_study(folder) or not (folder / "study.yaml").is_file():
        raise UserError(
            f"{folder} is not a gaze study: it needs fixations.csv and study.yaml. "
            "Make one with `crohnlab gaze import`."
        )
    settings = _read_settings(folder / "study.yaml")
    stimuli = collect_images([folder / "stimuli"]) if (folder / "stimuli").is_dir() else {}
    fixations = _table(folder, "fixations", ["observer", "image", "x", "y"])
    assert fixations is not None
    images = _read_images(folder, stimuli, settings)
    observers = _read_observers(folder, fixations)
    answers = _table(folder, "answers", ["observer", "image", "label"])
    for table in (fixations, *([] if answers is None else [answers])):
        _resolve(table, "image", images.index, "among the study's images")
        _resolve(table, "observer", observers.index, "in observers.csv")
    points = np.column_stack([numbers(fixations, axis, allow_missing=True) for axis in "xy"])
    sizes = images.loc[fixations["image"], ["width", "height"]].to_numpy()
    inside, lost = ((points >= 0) & (points < sizes)).all(axis=1), np.isnan(points).any(axis=1)
    if not inside.any() or np.nanmax(points) <= 1:
        raise UserError(
            f"{fixations.attrs['path']}: x and y are not image pixels. Count them from the "
            "image's top-left corner; `gaze import` converts from the screen's."
        )
    return Study(
        folder,
        images,
        observers,
        fixations[["observer", "image"]].assign(x=points[:, 0], y=points[:, 1])[inside],
        answers,
        stimuli,
        PADDINGS[settings["padding"]],
        settings.get("synthetic", "").lower() == "true",
        int((~inside & ~lost).sum()),
        int(lost.sum()),
    )


def _read_settings(path: Path) -> dict[str, Any]:
    settings = {"format": "1", "sigma_degrees": "1", "padding": "zero"} | read_yaml(path)
    for key in settings.keys() - SETTINGS:
        raise UserError(f"{path}: '{key}' is not a setting. {suggestion(key, SETTINGS)}")
    if str(settings["padding"]) not in PADDINGS:
        raise UserError(
            f"{path}: padding cannot be '{settings['padding']}'. Write zero or reflect."
        )
    found: dict[str, Any] = dict(settings)
    for key in ("format", "pixels_per_degree", "sigma_degrees"):
        text = str(settings.get(key, "")).replace(",", ".")
        if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 10_000:
            raise UserError(f"{path}: {key} must be a positive number, as in `{key}: 1`.")
        found[key] = float(text)
    check_format(path, found["format"])
    return found


def _table(
    folder: Path, stem: str, required: list[str], optional: Iterable[str] = ()
) -> pd.DataFrame | None:
    path = find_table(folder, stem)
    return read_table(path, required, list(optional), ALIASES) if path else None


def _resolve(table: pd.DataFrame, column: str, known: Iterable[str], where: str) -> None:
    require_filled(table, column)
    match = NameMatcher(known)
    resolved = table[column].map({name: match(name) for name in table[column].unique()})
    if resolved.isna().any():
        raise cell_error(
            table, resolved.isna(), column, f"is not {where}. Add it, or fix the name."
        )
    table[column] = resolved


def _indexed(table: pd.DataFrame, column: str) -> pd.DataFrame:
    table = table.drop_duplicates()
    if (repeated := table[column].duplicated()).any():
        raise cell_error(
            table, repeated, column, "is listed twice, with other values. Keep one row."
        )
    return table.set_index(column).sort_index()


def _read_images(folder: Path, stimuli: dict[str, Path], settings: dict[str, Any]) -> pd.DataFrame:
    table = _table(folder, "images", ["image"], ["label", "width", "height", "pixels_per_degree"])
    if not stimuli and (table is None or not {"width", "height"} <= set(table)):
        raise UserError(f"{folder} needs a stimuli folder, or width and height in images.csv.")
    if table is None:
        table = pd.DataFrame({"image": list(stimuli)})
    if stimuli:
        _resolve(table, "image", stimuli, f"in {folder / 'stimuli'}")
    for column in {"width", "height", "pixels_per_degree"} & set(table):
        table[column] = numbers(table, column)
        if (bad := ~table[column].between(1e-3, MAX_PIXELS**0.5)).any():
            raise cell_error(table, bad, column, "is out of range. Give it in pixels.")
    images = _indexed(table, "image").reindex(sorted(stimuli) or None)
    if stimuli:
        images[["width", "height"]] = [image_size(stimuli[name]) for name in images.index]
    images = images.reindex(columns=["label", "width", "height", "pixels_per_degree"])
    degree = images.pop("pixels_per_degree").fillna(settings["pixels_per_degree"])
    labels = images["label"].astype(object).fillna("").astype(str)
    return images.assign(label=labels, sigma=degree * settings["sigma_degrees"]).astype(
        {"width": int, "height": int}
    )


def _read_observers(folder: Path, fixations: pd.DataFrame) -> pd.DataFrame:
    table = _table(folder, "observers", ["observer"], ["group", "votes"])
    if table is None:
        table = pd.DataFrame({"observer": same_spelling(fixations["observer"]).unique()})
    if len(table) > MAX_OBSERVERS:
        raise UserError(
            f"{folder} is over the limit of {MAX_OBSERVERS:,} observers. Check its columns."
        )
    table = table.assign(group=table.get("group", ""), votes=table.get("votes", ""))
    if (empty := table["group"] == "").any() and not empty.all():
        raise cell_error(
            table, empty, "observer", "has no group. Give every observer one, or none."
        )
    votes = table["votes"].str.lower()
    yes, no = votes.isin(["", "yes", "y", "true", "1"]), votes.isin(["no", "n", "false", "0"])
    if not (yes | no).all():
        raise cell_error(table, ~(yes | no), "votes", "is neither yes nor no. Write one of them.")
    table = table.assign(group=same_spelling(table["group"]), votes=yes)
    return _indexed(table, "observer")[["group", "votes"]]
