"""What `explain` writes: an array for each method, fold and image."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from crohnlab.errors import UserError
from crohnlab.files.atomic import atomic_file, write_json
from crohnlab.files.formats import FORMAT_VERSION, read_versioned
from crohnlab.files.sheets import write_csv

MEAN = "mean"


class MapFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.record = path / "maps.json"
        self.table = path / "maps.csv"
        self.sheet = path / "contact_sheet.png"

    def exists(self) -> bool:
        return self.record.is_file()

    def read_record(self) -> dict[str, Any]:
        record = read_versioned(self.record)
        if not record["complete"]:
            raise UserError(f"`explain` did not finish in {self.path}. Run it again.")
        return record

    def array(self, method: str, fold: str, stem: str) -> Path:
        return self.path / method / ("" if fold == MEAN else f"fold{fold}") / f"{stem}.npy"

    def overlay(self, method: str, stem: str) -> Path:
        return self.path / "overlays" / method / f"{stem}.jpg"

    def refuse_foreign(self) -> None:
        if self.path.exists() and any(self.path.iterdir()) and not self.exists():
            raise UserError(
                f"{self.path} holds other files. Choose a new or empty folder for --out."
            )

    def claim(self, images: Sequence[str]) -> dict[str, str]:
        """Mark the folder as unfinished, and name each image's files."""
        self.refuse_foreign()
        write_json(self.record, {"format": FORMAT_VERSION, "complete": False})
        stems = [PurePosixPath(image).stem for image in images]
        uses = Counter(stem.casefold() for stem in stems)
        return {
            image: stem if uses[stem.casefold()] == 1 else f"{stem}-{position + 1}"
            for position, (image, stem) in enumerate(zip(images, stems, strict=True))
        }

    def write_map(self, method: str, fold: str, stem: str, array: np.ndarray) -> None:
        with atomic_file(self.array(method, fold, stem)) as file:
            np.save(file, array.astype(np.float32))

    def finish(self, table: pd.DataFrame, record: dict[str, Any]) -> None:
        write_csv(self.table, table)
        write_json(self.record, {"format": FORMAT_VERSION, "complete": True, **record})
