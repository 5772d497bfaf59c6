"""The layouts of a data set, each read into one table of frames."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.columns import read_frame_table
from crohnlab.data.patterns import PathPattern
from crohnlab.data.sources.cub import read_cub
from crohnlab.data.sources.folders import read_folders, read_folders_as_format_1, subfolders
from crohnlab.data.sources.locator import Locator
from crohnlab.data.sources.patient_table import read_patient_table
from crohnlab.data.sources.stray_tables import TABLE_SUFFIXES, check_stray_tables
from crohnlab.data.wording import SETTINGS, Wording
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.images import collect_images
from crohnlab.files.sheets import NoSuchColumn, Sheet

RELEASE_TABLE = "crohnipi_description"
SYNTHETIC_MARKER = "SYNTHETIC.json"


@dataclass
class Layout:
    """A data set as it lies on disk, before any label is interpreted.

    Attributes:
        kind: The CrohnIPI release, a table of frames, or folders alone.
        sheet: A row for each frame, with `image` and the optional columns, as text.
        files: Finds the files that the sheet names.
        wording: How refusals spell the settings.
        excluded: The images that are not frames, by reason.
        is_published: A data set that is known to have no ids, so that none is sought.
        as_format_1: Read by the rules of format 1, for a stored run to find its frames unchanged.
    """

    kind: Literal["release", "manifest", "folders"]
    sheet: Sheet
    files: Locator
    wording: Wording = SETTINGS
    excluded: Counter[str] = field(default_factory=Counter)
    is_published: bool = False
    as_format_1: bool = False

    @property
    def source(self) -> Path:
        """The table, or the folder if there is none."""
        return self.sheet.source

    @property
    def folder(self) -> Path:
        """What the sheet's paths start from."""
        return self.files.folder

    @property
    def is_synthetic(self) -> bool:
        """Whether `synthesize` made the data."""
        return (self.folder / SYNTHETIC_MARKER).exists()


def find_table(folder: Path, stem: str) -> Path | None:
    """The folder's one table of this name, in any letter case and any format."""
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.stem.lower() == stem and path.suffix.lower() in TABLE_SUFFIXES
    ]
    if len(tables) > 1:
        raise UserError(f"{folder} has {listed(path.name for path in tables)}. Keep only one.")
    return tables[0] if tables else None


def read_layout(
    data: DataConfig,
    wording: Wording = SETTINGS,
    open_images: bool = True,
    as_format_1: bool = False,
) -> Layout:
    """Recognise the layout, and read its frames' names, labels and ids.

    Args:
        data: Where the data is, and what its columns and paths mean.
        wording: How refusals spell the settings.
        open_images: Whether a few images may be opened, to tell masks from frames.
        as_format_1: Read by the rules of format 1, for a run that was stored in it.
    """
    folder, table = find_source(data)
    files = Locator(folder)
    if table:
        sheet = _read_table(table, files, data, wording)
        is_release = table.stem.lower() == RELEASE_TABLE
        layout = Layout("release" if is_release else "manifest", sheet, files)
    elif birds := read_cub(folder):
        layout = Layout("folders", birds, files, is_published=True)
    elif as_format_1:
        layout = Layout("folders", Sheet(folder, read_folders_as_format_1(folder).cells), files)
    else:
        layout = _from_folders(files, data, wording, open_images)
    layout = replace(layout, wording=wording, as_format_1=as_format_1)
    if data.pattern:
        layout.sheet = _with_pattern(layout.sheet, data, wording)
    if table:
        layout.sheet = layout.sheet.with_cells(files.with_unique_names(layout.sheet.cells))
    if data.masks:
        layout.sheet = _with_masks_from(Path(data.masks), layout.sheet)
    return layout


def find_source(data: DataConfig) -> tuple[Path, Path | None]:
    """The folder that the frames' paths start from, and the table of frames if there is one."""
    root = Path(data.root) if data.root else Path(str(data.manifest)).parent
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Set data.root to the unpacked data set.")
    table = Path(data.manifest) if data.manifest else find_table(root, "manifest")
    if table and table.stem.lower() != RELEASE_TABLE:
        return root, table
    if not table and not (table := find_table(root, RELEASE_TABLE)):
        inside = subfolders(root)  # an archive often unpacks into one more folder
        if len(inside) != 1 or not (table := find_table(inside[0], RELEASE_TABLE)):
            return root, None
        root = inside[0]
    return root / "imgs" if (root / "imgs").is_dir() else root, table


def _read_table(table: Path, files: Locator, data: DataConfig, wording: Wording) -> Sheet:
    try:
        return read_frame_table(table, data.columns, data.labels, wording, data.classes)
    except NoSuchColumn as error:
        if data.columns.image or not data.root:
            raise
        if sheet := read_patient_table(table, files, data, wording):
            return sheet
        raise UserError(
            f"{error} If the table has a row for each patient, one of its columns must name their "
            f"folders, and {wording.labels.format(name='NAME')} must name its labels."
        ) from error


def _from_folders(files: Locator, data: DataConfig, wording: Wording, open_images: bool) -> Layout:
    root = files.folder
    if named := [name for name in vars(data.columns).values() if name]:
        raise UserError(
            f"The column '{named[0]}' was named, but {root} has no manifest.csv. Give its table "
            "with data.manifest=FILE."
        )
    is_labelled = "{label}" in (data.pattern or "").lower()
    notes = [] if is_labelled else check_stray_tables(root, files.listing, data, wording)
    content = read_folders(root, files.listing, data, wording, open_images)
    sheet = Sheet(root, content.cells, (*content.notes, *notes))
    return Layout("folders", sheet, files, excluded=+content.excluded)


def _with_pattern(sheet: Sheet, data: DataConfig, wording: Wording) -> Sheet:
    pattern = PathPattern.parse(str(data.pattern), wording.pattern_name)
    remedy = f"If only some paths hold an id, add {wording.some_ids}."
    sheet = pattern.apply(sheet, remedy, allow_unmatched=data.ids == "some")
    example = sheet.cells[sheet.cells[pattern.fields[0]] != ""].iloc[0]
    parts = listed(f"{name} '{example[name]}'" for name in pattern.fields)
    return sheet.with_note(f"The pattern reads {example['image']} as {parts}.")


def _with_masks_from(folder: Path, sheet: Sheet) -> Sheet:
    """For each image, the file in `folder` with its stem, and its folder too if stems recur."""
    masks, images = collect_images([folder]), sheet.cells["image"]
    for depth in (1, 2):

        def key(name: str, depth: int = depth) -> tuple[str, ...]:
            return PurePosixPath(name.casefold()).with_suffix("").parts[-depth:]

        by_key = {key(name): str(path) for name, path in masks.items()}
        keys = [key(name) for name in images]
        are_unique = len(by_key) == len(masks) and len(set(keys)) == images.nunique()
        if are_unique and by_key.keys() & keys:
            if strays := [by_key[unused] for unused in sorted(by_key.keys() - keys)]:
                sheet = sheet.with_note(
                    f"No frame matches {counted(len(strays), 'mask')}: {listed(strays, 3)}."
                )
            return sheet.with_cells(sheet.cells.assign(mask=[by_key.get(k, "") for k in keys]))
    raise UserError(
        f"The files in {folder} do not match the frames one to one. Name each mask like its "
        f"frame ({images.iloc[0]}), or give the manifest a mask column."
    )
