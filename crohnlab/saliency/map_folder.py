"""What `explain` writes: an array for each method, fold and image."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import abspath, commonprefix
from pathlib import Path

import numpy as np
import pandas as pd

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError, listed
from crohnlab.files.atomic import atomic_file
from crohnlab.files.formats import read_stored, read_versioned, write_versioned
from crohnlab.files.images import is_hidden
from crohnlab.files.sheets import read_sheet, write_csv
from crohnlab.runs.decision import DecisionRule
from crohnlab.runs.run import Run
from crohnlab.saliency.methods import METHODS

MEAN = "mean"  # stands for a fold: the mean of the folds' maps


@dataclass(frozen=True)
class MapRecord:
    """How a folder's maps were made: the content of `maps.json`."""

    complete: bool
    methods: list[str]
    target: str
    layer: str | None  # Grad-CAM's
    classes: list[str]
    negative: str | None
    model: str  # the run folder's name, or timm:NAME
    run: str | None  # where the run was
    folds: list[int]
    human_like: bool  # whether the arrays are blurred and scaled
    rule: DecisionRule | None = None  # the run's, when the maps were made
    request: str = ""  # a fingerprint of the weights, the images and the options
    stems: list[str] = field(default_factory=list)  # the names of the images' files

    def __post_init__(self) -> None:
        if isinstance(self.rule, dict):
            object.__setattr__(self, "rule", DecisionRule(**self.rule))


@dataclass(frozen=True)
class FoldImages:
    """The images that one fold explained. The lists and the array go image by image."""

    fold: int
    images: list[str]
    stems: list[str]  # as `MapFolder.array` takes them
    checksums: list[str]
    probabilities: np.ndarray  # (images, classes)


class MapFolder:
    """The folder that `explain` writes.

    Example:
        >>> folder = MapFolder("maps")
        >>> first = folder.fold_images()[0]
        >>> np.load(folder.array("grad-cam", first.fold, first.stems[0])).shape
        (160, 160)
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.record_file = self.path / "maps.json"
        self.table = self.path / "maps.csv"
        self.sheet = self.path / "contact_sheet.png"

    def exists(self) -> bool:
        """Whether `explain` has started here. It need not have finished."""
        return self.record_file.is_file()

    @cached_property
    def record(self) -> MapRecord:
        """How the maps were made. A folder that `explain` did not finish is refused."""
        if not read_versioned(self.record_file).get("complete"):
            raise UserError(f"`explain` did not finish in {self.path}. Run it again.")
        return read_stored(self.record_file, MapRecord)

    @property
    def classes(self) -> Classes:
        """The classes in the order of the probabilities, and which one is normal."""
        return Classes(tuple(self.record.classes), self.record.negative)

    @property
    def run(self) -> Run | None:
        """The run that made the maps, if there was one and it is still where it was."""
        run = Run(self.record.run) if self.record.run else None
        return run if run and run.exists() else None

    @property
    def rule(self) -> DecisionRule:
        """When the run calls a frame a lesion. Folders that do not record it ask their run."""
        if self.record.rule:
            return self.record.rule
        return run.rule if (run := self.run) else DecisionRule()

    def fold_images(self) -> list[FoldImages]:
        """What each fold explained and predicted, from `maps.csv`."""
        scores = [f"p_{name}" for name in self.record.classes]
        sheet = read_sheet(self.table, ["image", "stem", "checksum", "fold", *scores])
        folds = []
        for fold in self.record.folds:
            rows = sheet.with_cells(sheet.cells[sheet.cells["fold"] == str(fold)])
            images, stems, checksums = (
                rows.cells[column].tolist() for column in ("image", "stem", "checksum")
            )
            probabilities = np.column_stack([rows.numbers(column) for column in scores])
            folds.append(FoldImages(fold, images, stems, checksums, probabilities))
        return folds

    def array(self, method: str, fold: int | str, stem: str) -> Path:
        """The file of one map. `fold` is a fold's number, or `MEAN`."""
        return self.path / method / ("" if fold == MEAN else f"fold{fold}") / f"{stem}.npy"

    def overlay(self, method: str, stem: str) -> Path:
        """The picture of one image's mean map."""
        return self.path / "overlays" / method / f"{stem}.jpg"

    def answers(self, request: str) -> bool:
        """Whether the folder holds all the maps of the request with this fingerprint."""
        record = self._own_record()
        if not (record and record.complete and record.request == request):
            return False
        return all(path.is_file() for path in (self.table, *self._files_of(record)))

    def check_replaceable(self, images: Mapping[str, Path], overwrite: bool) -> None:
        """Refuse a folder in which new maps would replace or mix with files that are not ours."""
        if self.path.is_file():
            raise UserError(f"{self.path} is a file, and `explain` writes a folder. Give another.")
        present = self._map_files()
        doomed = {path.resolve() for path in (*present, self.sheet)}
        if inputs := [path for path in images.values() if path.resolve() in doomed]:
            raise UserError(
                f"--out would overwrite the input {inputs[0]}. Choose a folder outside the images."
            )
        if overwrite:
            return
        if record := self._own_record():
            strangers = sorted(set(present) - set(self._files_of(record)))
        else:
            strangers = sorted(path for path in self.path.glob("*") if not is_hidden(path.name))
        if strangers:
            names = listed((path.relative_to(self.path).as_posix() for path in strangers), 3)
            raise UserError(
                f"{self.path} holds other files, such as {names}. Choose a new or empty folder for "
                "--out, or add --overwrite to replace every map in it."
            )

    def start(self, record: MapRecord) -> None:
        """Remove the earlier maps, and mark the folder as unfinished."""
        if earlier := self._own_record():
            write_versioned(self.record_file, replace(earlier, complete=False))
        for path in (self.table, self.sheet, *self._map_files()):
            path.unlink(missing_ok=True)
        for top in (*METHODS, "overlays"):
            for folder in sorted((self.path / top).glob("**"), reverse=True):
                if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
                    folder.rmdir()
        write_versioned(self.record_file, replace(record, complete=False))

    def write_map(self, method: str, fold: int | str, stem: str, array: np.ndarray) -> None:
        """Store one map as float32."""
        with atomic_file(self.array(method, fold, stem)) as file:
            np.save(file, array.astype(np.float32))

    def finish(self, table: pd.DataFrame, record: MapRecord) -> None:
        """Write the table, and mark the folder as finished."""
        write_csv(self.table, table)
        self.record = replace(record, complete=True)
        write_versioned(self.record_file, self.record)

    def _own_record(self) -> MapRecord | None:
        """The record, finished or not, if `maps.json` is one that can be read."""
        try:
            return read_stored(self.record_file, MapRecord)
        except (UserError, FileNotFoundError):
            return None

    def _files_of(self, record: MapRecord) -> Iterator[Path]:
        folds: list[int | str] = [*record.folds, MEAN]
        for method in record.methods:
            for stem in record.stems:
                yield self.overlay(method, stem)
                yield from (self.array(method, fold, stem) for fold in folds)

    def _map_files(self) -> list[Path]:
        """Every file that a reader of this folder would take for a map or an overlay."""
        patterns = [
            pattern
            for method in METHODS
            for pattern in (f"{method}/**/*.npy", f"overlays/{method}/**/*.jpg")
        ]
        return [path for pattern in patterns for path in self.path.glob(pattern)]


def file_stems(images: Mapping[str, Path]) -> list[str]:
    """What each image's maps are called: its own name, or if names repeat, its folders too.

    Example:
        >>> file_stems({"a": Path("exams/p1/001.jpg"), "b": Path("exams/p2/001.jpg")})
        ['p1/001', 'p2/001']
    """
    paths = [Path(abspath(path)) for path in images.values()]  # noqa: PTH100 (keeps links' names)
    stems = [path.stem for path in paths]
    if len({stem.casefold() for stem in stems}) < len(stems):
        folders = [path.parent.parts[1:] for path in paths]
        shared = len(commonprefix(folders))  # noqa: RUF071 (these are tuples of names)
        stems = [
            "/".join([*parts[shared:], stem]) for parts, stem in zip(folders, stems, strict=True)
        ]
    while True:
        # A folder of images that is named like a fold's could meet that fold's own maps.
        keys = [re.sub(r"^(fold\d+/)+", "", stem.casefold()) for stem in stems]
        uses = Counter(keys)
        if len(uses) == len(keys):
            return stems
        stems = [
            stem if uses[key] == 1 else f"{stem}-{position}"
            for position, (stem, key) in enumerate(zip(stems, keys, strict=True), start=1)
        ]
