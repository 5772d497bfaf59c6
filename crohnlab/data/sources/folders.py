"""A data set with no table, whose folders or file names give the labels."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data.classes import is_normal
from crohnlab.data.identity import ID_WORD, MOST_CATEGORIES, SPLIT_NAME
from crohnlab.data.patterns import PathPattern
from crohnlab.data.sources.folder_masks import find_masks, pair_masks
from crohnlab.data.wording import Wording
from crohnlab.errors import UserError, counted, listed
from crohnlab.files.images import ImageListing, find_images, is_hidden

NOT_CLASSES = {"images", "imgs", "masks"}
MOST_SPLIT_FOLDERS = 3  # training, validation and test, in whatever language
FORMAT_1_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


@dataclass
class FolderContent:
    """The frames, with `image`, `label` and perhaps `fold` and `mask`, and the other images."""

    cells: pd.DataFrame
    excluded: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


def subfolders(folder: Path) -> list[Path]:
    """The folders directly inside `folder` that are not hidden."""
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_hidden(path.name))


def read_folders(
    root: Path, listing: ImageListing, data: DataConfig, wording: Wording, open_images: bool
) -> FolderContent:
    """Tell frames from masks, and then split folders from class folders."""
    listing.require_readable()
    images = listing.images
    if data.masks:
        images = [path for path in images if not path.is_relative_to(data.masks)]
    names = [path.relative_to(root).as_posix() for path in images]
    masks = find_masks(root, names, open_images)
    frames = [name for name in names if name not in masks]
    if not frames:
        raise _not_a_data_set(root, wording)
    content = FolderContent(pd.DataFrame({"image": frames}, index=range(1, len(frames) + 1)))
    if masks:
        _add_masks(content, masks)
    pattern = PathPattern.parse(data.pattern, wording.pattern_name) if data.pattern else None
    fields = pattern.fields if pattern else []
    folders = [name.split("/")[:-1] for name in frames]
    if "fold" not in fields:
        _take_split_folders(content, folders, root, wording, is_required="label" not in fields)
    if pattern and "label" in fields:
        _refuse_unexplained_folders(content.cells["image"], pattern)
    else:
        levels = _below_shared_folders(folders)
        content.cells["label"] = ["".join(names[:1]) for names in levels]
        _require_class_folders(root, content.cells, listing, pattern, wording)
        _ask_about_inner_folders(root, content, levels, data, wording)
        _ask_about_numbered_folders(root, set(content.cells["label"]) - {""}, data, wording)
        content.excluded["outside the class folders"] = sum(not names for names in levels)
        content.cells = content.cells[content.cells["label"] != ""]
    content.excluded["in a format that cannot be read"] = len(listing.skipped_images)
    if others := listing.other_files:
        names = [path.relative_to(root).as_posix() for path in others]
        files = counted(len(others), "other file is not a frame", "other files are not frames")
        content.notes.append(f"{files}: {listed(names, 3)}.")
    return content


def read_folders_as_format_1(root: Path) -> FolderContent:
    """As runs of format 1 read them: each folder in `root` is a class, whatever it holds."""
    rows = [
        (path.relative_to(root).as_posix(), folder.name)
        for folder in subfolders(root)
        for path in find_images(folder)
        if path.suffix.lower() in FORMAT_1_SUFFIXES
    ]
    index = range(1, len(rows) + 1)
    return FolderContent(pd.DataFrame(rows, columns=["image", "label"], index=index, dtype=str))


def _not_a_data_set(root: Path, wording: Wording) -> UserError:
    return UserError(
        f"{root} is not a data set. It needs CrohnIPI_description.csv, a manifest.csv, or one "
        "folder of images for each class. If the labels are elsewhere in the paths, say where, as "
        f"in {wording.pattern.format('{label}_{frame}.jpg')}."
    )


def _add_masks(content: FolderContent, masks: dict[str, str]) -> None:
    mask_of = pair_masks(content.cells["image"].tolist(), masks)
    content.cells["mask"] = [mask_of.get(frame, "") for frame in content.cells["image"]]
    content.excluded["masks, not frames"] = len(masks)
    note = f"The {len(masks):,} files marked '{listed(sorted({*masks.values()}))}' are masks."
    if unpaired := sorted(masks.keys() - mask_of.values()):
        some = counted(len(unpaired), "does", "do")
        note += f" {some} not match exactly one frame: {listed(unpaired, 3)}."
    content.notes.append(note)


def _take_split_folders(
    content: FolderContent,
    folders: list[list[str]],
    root: Path,
    wording: Wording,
    is_required: bool,
) -> None:
    """Move folders such as `training` out of `folders`, and into the `fold` column."""
    splits = [next(filter(SPLIT_NAME.fullmatch, names), "") for names in folders]
    if all(splits):
        content.cells["fold"] = splits
        for names, split in zip(folders, splits, strict=True):
            names.remove(split)
    elif any(splits) and is_required:
        outside = content.cells["image"].iloc[splits.index("")]
        raise UserError(
            f"{root} has folders that look like a split, such as '{max(splits)}', but {outside} is "
            "in none of them. Move it, or say what the folders mean, as in "
            f"{wording.pattern.format('{fold}/{label}/*')}."
        )


def _below_shared_folders(folders: list[list[str]]) -> list[list[str]]:
    """Without the leading folders that all frames share, such as the one an archive unpacks to."""
    while len({names[0] for names in folders if names}) == 1 and max(map(len, folders)) > 1:
        folders = [names[1:] for names in folders]
    return folders


def _refuse_unexplained_folders(images: pd.Series, pattern: PathPattern) -> None:
    """A pattern that is one level too short would take the patients for the classes."""
    if "/" not in pattern.text.replace("\\", "/") or pattern.text.startswith("*"):
        return
    matched = images[pattern.extract(images)["label"] != ""]
    above = matched.str.replace(pattern.expression, "", regex=True).unique()
    distinct = {tuple(filterfalse(SPLIT_NAME.fullmatch, path.split("/"))) for path in above}
    if len(distinct) > 1:
        raise UserError(
            f"{pattern.setting} is '{pattern.text}', which fits the end of {matched.iloc[0]} and "
            f"says nothing of the folders above ({listed(sorted(above), 3)}). Give it a part for "
            "each level of folders, or begin it with **/ if those mean nothing."
        )


def _require_class_folders(
    root: Path,
    cells: pd.DataFrame,
    listing: ImageListing,
    pattern: PathPattern | None,
    wording: Wording,
) -> None:
    """Refuse a first level of folders that cannot be the classes."""
    classes = set(cells["label"]) - {""}
    if len(classes) < 2 or {name.lower() for name in classes} & NOT_CLASSES:
        raise _not_a_data_set(root, wording)
    for name, values in pattern.extract(cells["image"]).items() if pattern else ():
        if (values == cells["label"]).all():
            raise UserError(
                f"{wording.pattern_name} takes the first folders in {root} as the {name}, and has "
                "no {label}. Add it, or give the labels in a manifest."
            )
    if (cells["image"].str.partition("/")[0] == cells["label"]).any():
        filled = {path.relative_to(root).parts[0] for path in listing.images}
        if empty := [folder for folder in subfolders(root) if folder.name not in filled]:
            raise UserError(f"The class folder {empty[0]} has no images. Fill it or remove it.")


def _ask_about_inner_folders(
    root: Path, content: FolderContent, levels: list[list[str]], data: DataConfig, wording: Wording
) -> None:
    """Stop if the folders within the first ones could be the classes, or the patients."""
    outer = {names[0] for names in levels if names}
    inner = {name for names in levels for name in names[1:]}
    pairs = {(names[0], names[1]) for names in levels if len(names) > 1}
    firsts, seconds = ({pair[level] for pair in pairs} for level in (0, 1))
    are_shared = 1 < len(seconds) < len(firsts)  # as the classes would be among patients
    are_divided = len(pairs) > len(firsts) or are_shared
    is_answered = data.pattern or data.ids != "auto"
    may_be_classes = any(map(is_normal, inner)) and not any(map(is_normal, outer))
    if may_be_classes or (are_divided and not is_answered):
        example = max(levels, key=len)
        rest = "".join("/*" for _ in example[1:])
        meanings = ["{label}/{patient}", "{patient}/{label}"]
        meanings = meanings[::-1] if may_be_classes or are_shared else meanings
        may_be_a_split = may_be_classes and len(outer) <= MOST_SPLIT_FOLDERS
        meanings.insert(0 if may_be_a_split else 2, "{fold}/{label}")
        choices = [wording.pattern.format(text + rest) for text in meanings]
        otherwise = f" If the inner folders are none of these, add {wording.no_ids}."
        raise UserError(
            f"{root} has folders within folders, as in {'/'.join(example)}, and either could name "
            f"the classes or the patients. Say which with {choices[0]}, {choices[1]} or "
            f"{choices[2]}.{'' if may_be_classes else otherwise}"
        )
    if inner and not data.pattern:
        content.notes.append(
            f"Folders within the classes are not used: {listed(sorted(inner), 3)}."
        )


def _ask_about_numbered_folders(
    root: Path, names: set[str], data: DataConfig, wording: Wording
) -> None:
    """Stop if the folders differ only in a number, and are more than a scale has grades."""
    shapes = {re.sub(r"\d+", "0", name.casefold()) for name in names}
    if len(shapes) > 1 or data.classes:
        return
    if len(names) > MOST_CATEGORIES or ID_WORD.search(shapes.pop()):
        raise UserError(
            f"The folders in {root} are numbered like patients: {listed(sorted(names), 3)}. "
            f"If they are the classes, add {wording.pattern.format('{label}/**/*')}. "
            f"If they are patients, give their labels with {wording.manifest.format('FILE')}, or "
            f"say where the paths hold them, as in {wording.pattern.format('{patient}/{label}_*')}."
        )
