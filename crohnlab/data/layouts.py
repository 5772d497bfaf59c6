"""The three layouts of a data set, each read into one table of frames."""

import os
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.cub import read_cub
from crohnlab.data.identity import ID_COLUMNS
from crohnlab.errors import UserError, listed
from crohnlab.files.images import collect_images, find_images, is_hidden
from crohnlab.files.tables import cell_error, read_table, require_filled

RELEASE_TABLE = "crohnipi_description"
TABLE_SUFFIXES = (".csv", ".xlsx", ".tsv")
PHASES = ("phase1", "phase2", "phase3")
COLUMN_ALIASES = {
    "image": ("item", "frame name", "filename", "file", "image name", "image id", "path"),
    "label": ("class",),
    "patient": ("patient id", "subject", "subject id"),
    "video": ("video id",),
    "group": ("group id",),
}
SYNTHETIC_MARKER = "SYNTHETIC.json"
MAX_FRAMES = 2_000_000


@dataclass
class Layout:
    kind: Literal["release", "manifest", "folders"]
    table: pd.DataFrame  # image and the optional columns, as text
    folder: Path  # what the table's paths start from

    @property
    def source(self) -> Path:
        return self.table.attrs["path"]

    @property
    def is_synthetic(self) -> bool:
        return (self.folder / SYNTHETIC_MARKER).exists()

    @cached_property
    def _files_by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for path in find_images(self.folder):
            for key in {path.name.casefold(), path.stem.casefold()}:
                files[key].append(path)
        return files

    def locate(self, table: pd.DataFrame, column: str = "image") -> list[str]:
        """Each cell's file: by its path, else by a name that is unique below the folder."""
        paths = []
        for name in table[column]:
            path = os.path.join(self.folder, name)  # noqa: PTH118  (Path is slow at this count)
            if name and not os.path.isfile(path):  # noqa: PTH113
                matches = self._matches(name)
                if len(matches) != 1:
                    problem = (
                        f"matches several files: {listed(matches, 3)}. Give its folder too."
                        if matches
                        else f"is missing from {self.folder}. Restore it, or remove the row."
                    )
                    raise cell_error(table, table[column] == name, column, problem)
                path = str(matches[0])
            paths.append(path if name else "")
        return paths

    def has_most_files(self, table: pd.DataFrame) -> bool:
        sample = table["image"].iloc[:: 1 + len(table) // 200]
        found = [(self.folder / name).is_file() or bool(self._matches(name)) for name in sample]
        return 2 * sum(found) > len(found)

    def _matches(self, name: str) -> list[Path]:
        wanted = PurePosixPath(name.casefold())
        return [
            path
            for path in self._files_by_name.get(wanted.name, [])
            if path.parent.as_posix().casefold().endswith(f"/{wanted.parent}") or "/" not in name
        ]


def find_table(folder: Path, stem: str) -> Path | None:
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.stem.lower() == stem and path.suffix.lower() in TABLE_SUFFIXES
    ]
    if len(found) > 1:
        raise UserError(f"{folder} has {listed(path.name for path in found)}. Keep only one.")
    return found[0] if found else None


def image_ids(names: pd.Series) -> pd.Series:
    """Names as written on any system, in one form."""
    return names.str.replace("\\", "/").str.removeprefix("./")


def read_layout(data: DataConfig) -> Layout:
    layout = _recognise(data)
    if data.masks:
        layout.table["mask"] = _masks_by_name(layout.table["image"], Path(data.masks))
    return layout


def _masks_by_name(images: pd.Series, folder: Path) -> list[str]:
    """For each image, the file in `folder` with its stem, and its folder too if stems recur."""
    masks = collect_images([folder])
    for depth in (1, 2):

        def key(name: str, depth: int = depth) -> tuple[str, ...]:
            return PurePosixPath(name.casefold()).with_suffix("").parts[-depth:]

        by_key = {key(name): str(path) for name, path in masks.items()}
        keys = [key(name) for name in images]
        if (
            len(by_key) == len(masks)
            and len(set(keys)) == images.nunique()
            and by_key.keys() & keys
        ):
            return [by_key.get(one, "") for one in keys]
    raise UserError(
        f"The files in {folder} do not match the frames one to one. Name each mask like its "
        f"frame ({images.iloc[0]}), or give the manifest a mask column."
    )


def _recognise(data: DataConfig) -> Layout:
    root = Path(data.root) if data.root else Path(str(data.manifest)).parent
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Set data.root to the unpacked data set.")
    if manifest := Path(data.manifest) if data.manifest else find_table(root, "manifest"):
        kind = "release" if manifest.stem.lower() == RELEASE_TABLE else "manifest"
        return _from_table(kind, manifest, root, data.labels)
    if (birds := read_cub(root)) is not None:
        return Layout("folders", birds, root)
    folders = sorted(path for path in root.iterdir() if path.is_dir() and not is_hidden(path.name))
    # An archive often unpacks into one more folder.
    for folder in (root, *(folders if len(folders) == 1 else ())):
        if release := find_table(folder, RELEASE_TABLE):
            return _from_table("release", release, folder, data.labels)
    return _from_folders(root, folders)


def _from_table(kind: str, path: Path, folder: Path, labels: str) -> Layout:
    optional = dict.fromkeys(("label", *ID_COLUMNS, "fold", "mask", *PHASES, labels))
    table = read_table(path, ["image"], list(optional), COLUMN_ALIASES)
    if len(table) > MAX_FRAMES:
        raise UserError(f"{path} is over the limit of {MAX_FRAMES:,} frames. Use a sample of them.")
    require_filled(table, "image")
    table["image"] = image_ids(table["image"])
    if "mask" in table:
        table["mask"] = image_ids(table["mask"])
    if kind == "release":
        return Layout("release", table, folder / "imgs" if (folder / "imgs").is_dir() else folder)
    return Layout("manifest", table, folder)


def _from_folders(root: Path, folders: list[Path]) -> Layout:
    tables = [path.name for path in root.iterdir() if path.suffix.lower() in TABLE_SUFFIXES]
    advice = f" To use {listed(tables)}, name it with data.manifest=FILE." if tables else ""
    names = {folder.name.lower() for folder in folders}
    if len(folders) < 2 or names & {"train", "images", "imgs", "masks"}:
        raise UserError(
            f"{root} is not a data set. It needs CrohnIPI_description.csv, a manifest.csv, or one "
            f"folder of images per class and nothing else.{advice}"
        )
    rows = []
    for folder in folders:
        if not (images := find_images(folder)):
            raise UserError(
                f"The class folder {folder} has no images. Fill it or remove it.{advice}"
            )
        rows += [(path.relative_to(root).as_posix(), folder.name) for path in images]
    table = pd.DataFrame(rows, columns=["image", "label"], index=range(1, len(rows) + 1))
    table.attrs["path"] = root
    return Layout("folders", table, root)
