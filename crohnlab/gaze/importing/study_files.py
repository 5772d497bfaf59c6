"""Writes an imported study, and keeps what the user has filled in since an earlier import."""

import filecmp
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.config.yaml_text import dump_text, read_yaml
from crohnlab.data.layouts import find_table
from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import write_bytes, write_text
from crohnlab.files.formats import FORMAT_VERSION
from crohnlab.files.images import is_hidden
from crohnlab.files.outputs import own_outputs
from crohnlab.files.sheets import read_sheet, write_csv
from crohnlab.gaze.geometry import Size
from crohnlab.gaze.importing.summary import Quality
from crohnlab.gaze.names import NameMatcher
from crohnlab.gaze.study import ALIASES, SETTINGS_FILE, STIMULI_FOLDER

MEASURED = ("width", "height", "pixels_per_degree")  # the columns that an import works out


@dataclass(frozen=True)
class ImportedStudy:
    """A study in memory.

    Attributes:
        fixations: By observer and image, rows of (x, y, duration) in the image's pixels.
        degrees: By image, how many of its own pixels one degree covers.
    """

    fixations: Mapping[tuple[str, str], np.ndarray]
    sizes: Mapping[str, Size]
    degrees: Mapping[str, float]
    stimuli: Mapping[str, Path]
    quality: list[Quality]


def check_destination(out: Path, stimuli: Path | None, overwrite: bool) -> None:
    """Refuse a folder that holds something other than a study, before any file is read."""
    if out.is_file():
        raise UserError(f"{out} is a file, and `gaze import` writes a folder. Choose another name.")
    entries = [path for path in out.glob("*") if not is_hidden(path.name)]
    is_study = (out / SETTINGS_FILE).is_file()
    if {path.name for path in entries} - {STIMULI_FOLDER} and not (is_study or overwrite):
        raise UserError(
            f"{out} holds other files, such as {listed((path.name for path in entries), 3)}. "
            "Choose a new folder, or add --overwrite to write the study among them."
        )
    if (out / STIMULI_FOLDER).is_dir() and stimuli is None:
        raise UserError(f"{out} has stimuli. Add --stimuli {out / STIMULI_FOLDER} to keep them.")


def write_study(
    out: Path, study: ImportedStudy, overwrite: bool, inputs: Iterable[object]
) -> list[str]:
    """Write the study's files. Gives notes on what is left for the user to fill in."""
    fixations = pd.DataFrame(
        [(*trial, *row) for trial, rows in study.fixations.items() for row in rows],
        columns=["observer", "image", "x", "y", "duration_ms"],
    )
    observers = pd.DataFrame({"observer": [*dict.fromkeys(who for who, _ in study.fixations)]})
    images, degree = _images(study)
    generated = {out / "fixations.csv": fixations, out / "quality.csv": pd.DataFrame(study.quality)}
    inputs = list(inputs)
    with own_outputs("gaze import", generated, overwrite, inputs):
        _refuse_losing_gaze(out, set(observers["observer"]), overwrite)
        new_stimuli = _stimuli_to_copy(out / STIMULI_FOLDER, study.stimuli, overwrite)
        tables = [
            _FilledTable(out, "observers", observers.assign(group=""), inputs),
            _FilledTable(out, "images", images, inputs),
        ]
        notes = _write_settings(out / SETTINGS_FILE, degree)
        for copy, original in new_stimuli.items():
            write_bytes(copy, original.read_bytes())
        for table in tables:
            notes += table.write()
        for path, content in generated.items():
            write_csv(path, content)
    if not any(table.is_filled for table in tables):
        notes.append(
            "Next, fill in groups in observers.csv and labels in images.csv, or add answers.csv."
        )
    return notes


def _images(study: ImportedStudy) -> tuple[pd.DataFrame, float]:
    """The rows of images.csv, and the pixels per degree of a typical image."""
    rows = [(name, "", *study.sizes[name], degree) for name, degree in study.degrees.items()]
    table = pd.DataFrame(rows, columns=["image", "label", *MEASURED]).round(3)
    degrees = table["pixels_per_degree"]
    if degrees.nunique() == 1:
        del table["pixels_per_degree"]
    return table, float(degrees.median())


def _table_in(out: Path, stem: str) -> Path | None:
    return find_table(out, stem) if out.is_dir() else None


def _refuse_losing_gaze(out: Path, observers: set[str], overwrite: bool) -> None:
    if (path := _table_in(out, "fixations")) is None:
        return
    if path.name != "fixations.csv":
        raise UserError(f"{path} would stand beside the new fixations.csv. Move it away.")
    if overwrite:
        return
    if absent := sorted(set(read_sheet(path, ["observer"]).cells["observer"]) - observers):
        raise UserError(
            f"{out} has the gaze of {listed(absent)}, which these files lack. An import replaces "
            "all of a study's gaze: give all the files at once, or add --overwrite to drop it."
        )


def _stimuli_to_copy(
    folder: Path, stimuli: Mapping[str, Path], overwrite: bool
) -> dict[Path, Path]:
    """The originals that the study lacks, by the path of their copy."""
    copies = {}
    for name, original in stimuli.items():
        copy = folder / name
        if copy.is_file() and filecmp.cmp(copy, original, shallow=False):
            continue
        if copy.exists() and not overwrite:
            raise UserError(f"{copy} differs from {original}. Add --overwrite to replace it.")
        copies[copy] = original
    return copies


def _write_settings(path: Path, degree: float) -> list[str]:
    """The import's options decide the size of a degree, and the user's other settings stay."""
    earlier = read_yaml(path) if path.is_file() else {}
    before = earlier.get("pixels_per_degree")
    if before == str(degree):
        return []
    settings = {"format": str(FORMAT_VERSION), **earlier, "pixels_per_degree": str(degree)}
    write_text(path, dump_text(settings))
    return [f"pixels_per_degree in {path} changes from {before} to {degree}."] if before else []


class _FilledTable:
    """observers.csv or images.csv, whose first column is a name and whose second the user fills.

    The user's rows and columns stay. The import adds the missing rows and renews what it measures.
    """

    def __init__(self, out: Path, stem: str, fresh: pd.DataFrame, inputs: list[object]) -> None:
        self.path = _table_in(out, stem) or out / f"{stem}.csv"
        if self.path.resolve() in [path.resolve() for path in inputs if isinstance(path, Path)]:
            raise UserError(f"--out would overwrite the input {self.path}. Choose another folder.")
        self.key, self.to_fill = fresh.columns[:2]
        self.fresh = fresh.astype(str)
        self.earlier = self.fresh[:0]
        if self.path.exists():
            self.earlier = read_sheet(self.path, [self.key], list(fresh)[1:], ALIASES).cells
        self.own_cells = self.earlier.drop(columns=[self.key, *MEASURED], errors="ignore")
        self.is_filled = bool((self.own_cells != "").any(axis=None))

    def write(self) -> list[str]:
        """Gives notes on what was kept, and on what the user has yet to fill in."""
        merged, added = self._merged()
        if merged.reset_index(drop=True).equals(self.earlier.reset_index(drop=True)):
            return [f"{self.path} is unchanged."] if self.is_filled else []
        if self.path.suffix.lower() != ".csv":
            rows = f"Add rows for {listed(added)}." if added else "Check its rows."
            return [f"{self.path} is your own file, and is left as it is. {rows}"]
        write_csv(self.path, merged)
        if not self.is_filled:
            return []
        to_do = f" Fill in the {self.to_fill} of {listed(added)}." if added else ""
        return [f"What you filled in {self.path} is kept.{to_do}"]

    def _merged(self) -> tuple[pd.DataFrame, list[str]]:
        """The table to write, and the names that are new in it."""
        fresh = self.fresh.set_index(self.key)
        names = self.earlier[self.key].map(NameMatcher(fresh.index))
        is_kept = names.notna() | (self.own_cells != "").any(axis=1)
        kept, names = self.earlier[is_kept].copy(), names[is_kept]
        for column in MEASURED:
            if column in fresh:
                kept[column] = names.map(fresh[column]).fillna(kept.get(column, ""))
            elif column in kept and self.key == "image":
                kept[column] = kept[column].mask(names.notna(), "")
        added = self.fresh[~self.fresh[self.key].isin(names)]
        merged = pd.concat([kept, added]) if len(added) else kept
        return merged.fillna("").astype(str), added[self.key].tolist()
