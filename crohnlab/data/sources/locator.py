"""From the names in a table to the files on disk."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from crohnlab.data.identity import ID_COLUMNS, id_key
from crohnlab.errors import listed
from crohnlab.files.images import ImageListing, list_images
from crohnlab.files.sheets import Sheet

FOLDER_HINTS = (*ID_COLUMNS, "label")  # the columns that a frame's folders may be named after


class Locator:
    """Finds a frame by its path below a folder, or else by a name that only one file has."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def listing(self) -> ImageListing:
        """Everything below the folder, which is listed only when it is first needed."""
        return list_images(self.folder)

    def locate(self, sheet: Sheet, column: str = "image") -> list[str]:
        """The file that each cell names. An empty cell stays empty, and a lost file is refused."""
        candidates = self.candidates(sheet.cells, column)
        counts = np.where(sheet.cells[column] == "", 1, [len(files) for files in candidates])
        if (counts == 0).any():
            remedy = "Restore it, remove the row, or give its path from that folder."
            raise sheet.error(counts == 0, column, f"is missing from {self.folder}. {remedy}")
        if (counts > 1).any():
            files = listed(candidates[(counts > 1).argmax()], 3)
            problem = f"matches several files: {files}. Give its folder too."
            raise sheet.error(counts > 1, column, problem)
        return [files[0] if files else "" for files in candidates]

    def candidates(self, cells: pd.DataFrame, column: str = "image") -> list[list[str]]:
        """For each row, the files that its cell could mean.

        Among files of one name, those in a folder named after the row's ids or label are preferred.
        """
        hints = cells.filter(items=FOLDER_HINTS).to_numpy()
        candidates = []
        for name, row_hints in zip(cells[column], hints, strict=True):
            path = os.path.join(self.folder, name)  # noqa: PTH118  (Path is slow at this count)
            is_file = os.path.isfile(path)  # noqa: PTH113
            candidates.append([path] if is_file else self._by_name(name, row_hints) if name else [])
        return candidates

    def has_most_files(self, cells: pd.DataFrame) -> bool:
        """Whether the table came with its images, judged by a sample of its rows."""
        sample = self.candidates(cells.iloc[:: 1 + len(cells) // 200])
        return 2 * sum(map(bool, sample)) > len(sample)

    def with_unique_names(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Put the folder before names, such as `0001.jpg`, that each patient's folder repeats."""
        repeated = cells[cells["image"].duplicated(keep=False)]
        ids = repeated.filter(items=ID_COLUMNS).to_numpy()
        files = self.candidates(repeated)
        names = [
            Path(paths[0]).relative_to(self.folder).as_posix()
            if len(paths) == 1 and Path(paths[0]).is_relative_to(self.folder)
            else "/".join([*(() if paths else filter(None, map(id_key, row_ids))), name])
            for name, paths, row_ids in zip(repeated["image"], files, ids, strict=True)
        ]
        qualified = pd.Series(names, index=repeated.index, dtype=str)
        names_several = qualified.groupby(repeated["image"]).transform("nunique") > 1
        return cells.assign(image=qualified[names_several].combine_first(cells["image"]))

    def _by_name(self, name: str, hints: list[str]) -> list[str]:
        wanted = PurePosixPath(name.casefold())
        files = self._files_by_name.get(wanted.name, set())
        for folder in wanted.parent.parts:
            files = files & self._files_by_folder.get(id_key(folder), set())
        for hint in filter(None, map(id_key, hints)):
            files = files & self._files_by_folder.get(hint, set()) or files
        if "/" in name:
            files = {file for file in files if _has_folders(file, wanted.parent)}
        return sorted(files)

    @cached_property
    def _files_by_name(self) -> dict[str, set[str]]:
        files = defaultdict(set)
        for path in self.listing.images:
            for key in (path.name.casefold(), path.stem.casefold()):
                files[key].add(str(path))
        return files

    @cached_property
    def _files_by_folder(self) -> dict[str, set[str]]:
        by_parent = defaultdict(set)
        files: dict[str, set[str]] = defaultdict(set)
        for path in self.listing.images:
            by_parent[path.parent].add(str(path))
        for parent, paths in by_parent.items():
            for name in parent.parts:
                files[id_key(name)] |= paths
        return files


def _has_folders(file: str, folders: PurePosixPath) -> bool:
    return Path(file).parent.as_posix().casefold().endswith(f"/{folders}")
