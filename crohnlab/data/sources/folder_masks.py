"""Masks that lie among the frames of a data set's folders, and the frame that each belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from crohnlab.files.images import load_image

MASK_WORD = re.compile(r"(.*[ _-])?(mask|annotation|segmentation|ground[ _-]?truth|gt)s?", re.I)
SAMPLE = 8
MOST_MASKS = 0.7  # of the files; more, and they are the data set itself
_ADDED_WORD = re.compile(r"(?P<frame>.+?)[ _.-](?P<word>[^\W\d_]+)([ _-]?\d)?")

_Key = tuple[tuple[str, ...], str]  # folders, and a stem or a number


def find_masks(root: Path, names: list[str], open_images: bool) -> dict[str, str]:
    """The files that are masks, each with the folder's name or the word that sets it apart.

    They share a folder's name, as in `Ulcer/Annotations/7.png`, or add one word to a frame's name,
    as in `7_mask.png`. That word says that they are masks, or else they are black and white.
    """
    files_by_word = defaultdict(list)
    stems = {name.rpartition(".")[0] for name in names}
    for name in names:
        *folders, _ = name.split("/")
        added = _ADDED_WORD.fullmatch(name.rpartition(".")[0])
        for word in {*folders, *([added["word"]] if added and added["frame"] in stems else [])}:
            files_by_word[word].append(name)
    masks: dict[str, str] = {}
    for word, files in sorted(files_by_word.items(), key=lambda item: (-len(item[1]), item[0])):
        could_be = len(files) <= MOST_MASKS * len(names) and not masks.keys() >= set(files)
        if could_be and (MASK_WORD.fullmatch(word) or (open_images and _look_drawn(root, files))):
            masks = dict.fromkeys(files, word) | masks
    return masks if len(masks) <= MOST_MASKS * len(names) else {}


def _look_drawn(root: Path, files: list[str]) -> bool:
    """Whether a sample of the files has nothing but black and one shade of grey or white."""
    has_a_shape = False
    for name in files[:: 1 + len(files) // SAMPLE]:
        pixels = load_image(root / name, page=0).astype(np.int16)
        peak = pixels.max()
        is_extreme = (pixels <= peak / 8) | (pixels >= peak * 7 / 8)  # JPEG blurs the edges
        if is_extreme.mean() < 0.98 or np.ptp(pixels, axis=2).max() > 8:
            return False
        has_a_shape |= bool(pixels.min() < peak / 8)
    return has_a_shape


def pair_masks(frames: list[str], masks: dict[str, str]) -> dict[str, str]:
    """Each frame's mask: the one in matching folders with its stem, or else with its number."""
    frames_by_key: dict[_Key, set[str]] = defaultdict(set)
    for frame in frames if masks else ():
        path = PurePosixPath(frame)
        folders = path.parent.parts
        for omitted in range(len(folders) + 1):  # `Images`, say, where the masks have `Masks`
            for key in _keys((*folders[:omitted], *folders[omitted + 1 :]), path.stem):
                frames_by_key[key].add(frame)
    frame_of = {}
    for mask, word in masks.items():
        path = PurePosixPath(mask)
        folders = tuple(name for name in path.parent.parts if name != word)
        added = _ADDED_WORD.fullmatch(path.stem)
        stem = path.stem
        if added and (added["word"] == word or MASK_WORD.fullmatch(added["word"])):
            stem = added["frame"]
        fitting = (frames_by_key.get(key, set()) for key in _keys(folders, stem))
        if len(owners := next(filter(None, fitting), set())) == 1:
            frame_of[mask] = min(owners)
    masks_of_frame = Counter(frame_of.values())
    return {frame: mask for mask, frame in frame_of.items() if masks_of_frame[frame] == 1}


def _keys(folders: tuple[str, ...], stem: str) -> Iterator[_Key]:
    yield folders, stem.casefold()
    if numbers := re.findall(r"\d+", stem):
        yield folders, "/".join(str(int(number)) for number in numbers)
