"""One network's maps of a fixed set of frames, over the epochs."""

import logging
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crohnlab.data.classes import Classes
from crohnlab.errors import UserError
from crohnlab.files.atomic import atomic_file
from crohnlab.files.formats import read_stored, write_versioned

TESTED = "tested"  # stands for an epoch: the weights that made the fold's predictions
Epoch = int | str

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MapIndex:
    """What a store's maps are of: the content of `index.json`. The first four go frame by frame."""

    images: list[str]
    paths: list[str]  # empty for frames that came from no file
    checksums: list[str]
    labels: list[str]  # empty where unknown
    methods: list[str]
    target: str
    layer: str | None  # Grad-CAM's
    classes: list[str]
    negative: str | None

    def describes_same_maps(self, other: "MapIndex") -> bool:
        """Whether both are of the same frames, methods and target, wherever the files now are."""
        names = ("checksums", "methods", "target", "classes")
        return all(getattr(self, name) == getattr(other, name) for name in names)


@dataclass(frozen=True)
class Snapshot:
    """The maps and predictions of one epoch."""

    maps: dict[str, np.ndarray]  # by method: uint8 (frames, size, size), 255 at each map's peak
    probabilities: np.ndarray  # (frames, classes)
    targets: np.ndarray
    accuracy: float  # on these frames, under the decision rule; NaN if they have no labels
    windows: np.ndarray  # (frames, steps, 3): a glimpse agent's path; no steps for other networks


class MapStore:
    """The folder that `SaliencyCallback` writes, such as a run's `fold1/maps`.

    Example:
        >>> store = MapStore("maps")
        >>> store.epochs(), store.read(2).maps["grad-cam"].shape
        ([0, 1, 2], (8, 64, 64))
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        self._index_file = self.folder / "index.json"

    def exists(self) -> bool:
        """Whether it holds the maps of the tested weights."""
        return self._file(TESTED).is_file()

    @cached_property
    def index(self) -> MapIndex:
        """The frames, methods and classes of the maps."""
        return read_stored(self._index_file, MapIndex)

    @property
    def classes(self) -> Classes:
        """The classes in the order of the probabilities, and which one is normal."""
        return Classes(tuple(self.index.classes), self.index.negative)

    def epochs(self) -> list[int]:
        """The epochs that have maps. Epoch 0 is before training."""
        numbers = (path.stem.removeprefix("epoch") for path in self.folder.glob("epoch*.npz"))
        return sorted(int(number) for number in numbers if number.isdecimal())

    def read(self, epoch: Epoch, methods: list[str] | None = None) -> Snapshot:
        """The maps of an epoch, or with `TESTED` those of the tested weights."""
        wanted = self.index.methods if methods is None else methods
        try:
            with np.load(self._file(epoch), allow_pickle=False) as saved:
                return Snapshot(
                    {method: saved[method] for method in wanted},
                    saved["probabilities"],
                    saved["targets"],
                    float(saved["accuracy"]),
                    saved["windows"],
                )
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{self._file(epoch)} is damaged. Restore it, or delete it.") from error

    def write(self, epoch: Epoch, index: MapIndex, snapshot: Snapshot) -> None:
        """Each epoch is its own file, so a resumed run replaces at most the one that it repeats."""
        earlier = self._earlier_index()
        if earlier and not earlier.describes_same_maps(index):
            log.warning("%s held maps of other frames or methods. They are replaced.", self.folder)
            self.clear()
        write_versioned(self._index_file, index)
        self.index = index
        arrays: dict[str, Any] = vars(snapshot) | snapshot.maps
        del arrays["maps"]
        for method, maps in snapshot.maps.items():
            arrays[f"{method}.blank"] = ~maps.any(axis=(1, 2))
        with atomic_file(self._file(epoch)) as file:
            np.savez_compressed(file, **arrays)

    def clear(self) -> None:
        """Remove an earlier training's maps, so that two networks' maps are never mixed."""
        if self._earlier_index():
            for path in self._map_files():
                path.unlink()
            self._index_file.unlink()

    def _earlier_index(self) -> MapIndex | None:
        """Files under the store's names that the store did not write are refused."""
        if not self._index_file.exists() and not self._map_files():
            return None
        try:
            return read_stored(self._index_file, MapIndex)
        except (UserError, FileNotFoundError) as error:
            raise UserError(
                f"{self.folder} holds files that are not a store of saliency maps, under the same "
                "names. Move them, or choose another folder."
            ) from error

    def _map_files(self) -> list[Path]:
        epochs: list[Epoch] = [*self.epochs(), TESTED]
        return [path for path in map(self._file, epochs) if path.is_file()]

    def _file(self, epoch: Epoch) -> Path:
        return self.folder / (f"{TESTED}.npz" if epoch == TESTED else f"epoch{epoch:04d}.npz")
