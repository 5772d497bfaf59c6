"""Writes each image's maps, overlays and rows as they are made."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crohnlab.data.classes import LESION, Classes
from crohnlab.files.images import write_image
from crohnlab.reporting.overlays import contact_sheet, load_tile, overlay, with_glimpses
from crohnlab.runs.predictions import probability_table
from crohnlab.saliency.map_folder import MEAN, MapFolder, MapRecord
from crohnlab.saliency.methods import METHODS
from crohnlab.saliency.pictures import load_overlay
from crohnlab.stats.maps import human_like, is_blank, scale_to_one

if TYPE_CHECKING:
    from crohnlab.saliency.explainer import ImageMaps

SHEET_ROWS = 24


class MapWriter:
    """Fills a `MapFolder`. Each image has a map and a row for each fold, and for their mean."""

    def __init__(self, folder: MapFolder, record: MapRecord) -> None:
        self.folder, self.record = folder, record
        self.classes = Classes(tuple(record.classes), record.negative)
        self.folds = [*map(str, record.folds), MEAN]
        self.blank = dict.fromkeys(record.methods, 0)  # how many of the folds' maps are
        self._rows: list[dict[str, object]] = []
        self._probabilities: list[np.ndarray] = []
        self._sheet_rows: list[tuple[str, list[np.ndarray]]] = []
        folder.start(record)

    def add(self, image: str, path: Path, stem: str, checksum: str, made: "ImageMaps") -> None:
        """Write one image's arrays and overlays, and remember its rows."""
        maps = {method: _with_mean(raw) for method, raw in made.maps.items()}
        for method, stack in maps.items():
            self._write_maps(method, stem, stack, made.frame)
        probabilities = np.vstack([made.probabilities, made.probabilities.mean(axis=0)])
        targets = [*made.targets, made.targets[0] if len(set(made.targets)) == 1 else "mixed"]
        predictions = self._predictions(probabilities)
        for position, fold in enumerate(self.folds):
            row = {"image": image, "stem": stem, "checksum": checksum, "fold": fold}
            row |= {"target": targets[position], **predictions[position]}
            blank = {f"blank_{name}": int(is_blank(maps[name][position])) for name in maps}
            self._rows.append({**row, **blank})
        self._probabilities.append(probabilities)
        if len(self._sheet_rows) < SHEET_ROWS:
            said = [f"{column} {name}" for column, name in predictions[-1].items()]
            tiles = [load_overlay(path, stack[-1], method) for method, stack in maps.items()]
            self._sheet_rows.append(
                (
                    "\n".join([image, *said, f"map of {targets[-1]}"]),
                    [with_glimpses(load_tile(path), made.windows), *tiles],
                )
            )

    def finish(self) -> None:
        """Write the contact sheet and the table, and mark the folder as finished."""
        titles = [METHODS[method].title for method in self.record.methods]
        write_image(self.folder.sheet, contact_sheet(["Frame", *titles], self._sheet_rows))
        scores = probability_table(np.concatenate(self._probabilities), self.record.classes)
        self.folder.finish(pd.concat([pd.DataFrame(self._rows), scores], axis=1), self.record)

    def _write_maps(self, method: str, stem: str, maps: np.ndarray, frame: np.ndarray) -> None:
        blur = METHODS[method].per_pixel
        arrays = human_like(maps, blur) if self.record.human_like else maps
        for fold, array in zip(self.folds, arrays, strict=True):
            self.folder.write_map(method, fold, stem, array)
        write_image(self.folder.overlay(method, stem), overlay(frame, maps[-1], blur))
        self.blank[method] += int(is_blank(maps[:-1]).sum())

    def _predictions(self, probabilities: np.ndarray) -> list[dict[str, str]]:
        """Each row's top class and, where there is a normal class, the run's decision."""
        rows = [{"predicted": self.classes.names[top]} for top in probabilities.argmax(axis=1)]
        if self.record.rule and (negative := self.classes.negative_index) is not None:
            flags = self.record.rule.flags(probabilities, negative)
            for row, is_lesion in zip(rows, flags, strict=True):
                row["called"] = LESION if is_lesion else "normal"
        return rows


def _with_mean(maps: np.ndarray) -> np.ndarray:
    """The folds' maps, then their mean. Folds differ in scale, so each is first scaled to 1."""
    mean = scale_to_one(maps).mean(axis=0) if len(maps) > 1 else maps[0]
    return np.concatenate([maps, mean[None]])
