"""One fold's maps of a fixed set of frames, over the epochs."""

import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crohnlab.errors import UserError
from crohnlab.files.atomic import atomic_file, write_json
from crohnlab.files.formats import FORMAT_VERSION, read_versioned

TESTED = "tested"  # stands for an epoch: the weights that made the fold's predictions
Epoch = int | str


@dataclass
class Snapshot:
    maps: dict[str, np.ndarray]  # by method: uint8 (frames, size, size), 255 at each map's peak
    probabilities: np.ndarray  # (frames, classes)
    targets: np.ndarray
    accuracy: float  # on these frames; NaN if they have no labels
    windows: np.ndarray  # (frames, steps, 3): a glimpse agent's path; no steps for other networks


class MapStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index_file = folder / "index.json"

    def exists(self) -> bool:
        return self._file(TESTED).is_file()

    @cached_property
    def index(self) -> dict[str, Any]:
        """images, paths, checksums, labels, classes, negative, methods, target and layer."""
        return read_versioned(self._index_file)

    def epochs(self) -> list[int]:
        return sorted(
            int(path.stem.removeprefix("epoch")) for path in self.folder.glob("epoch*.npz")
        )

    def write(self, epoch: Epoch, index: dict[str, Any], snapshot: Snapshot) -> None:
        """Each epoch is its own file, so a resumed run replaces at most the one that it repeats."""
        write_json(self._index_file, {"format": FORMAT_VERSION, **index})
        arrays: dict[str, Any] = vars(snapshot) | snapshot.maps
        del arrays["maps"]
        arrays |= {
            f"{method}.blank": ~maps.any(axis=(1, 2)) for method, maps in snapshot.maps.items()
        }
        with atomic_file(self._file(epoch)) as file:
            np.savez_compressed(file, **arrays)

    def read(self, epoch: Epoch, methods: list[str] | None = None) -> Snapshot:
        wanted = self.index["methods"] if methods is None else methods
        try:
            with np.load(self._file(epoch), allow_pickle=False) as saved:
                maps = {method: saved[method] for method in wanted}
                return Snapshot(
                    maps,
                    saved["probabilities"],
                    saved["targets"],
                    float(saved["accuracy"]),
                    saved["windows"],
                )
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{self._file(epoch)} is damaged. Restore it, or delete it.") from error

    def _file(self, epoch: Epoch) -> Path:
        return self.folder / (f"{TESTED}.npz" if epoch == TESTED else f"epoch{epoch:04d}.npz")
