"""Groups of frames that must stay on one side of a split. Labels play no part."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data import similarity
from crohnlab.data.cache import FrameCache
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.identity import ID_COLUMNS, declared_id, same_ids, widest_id
from crohnlab.data.scenes import find_scenes
from crohnlab.errors import UserError

BLOCKS = 20
BLOCK_LENGTHS = (0.5, 1.75)  # relative to the mean
MAX_COMPARED_FRAMES = 200_000
FROM_ORDER = "frame order and near-duplicates"
FROM_DUPLICATES = "near-duplicates"
FROM_SCENES = "near-duplicates and alike neighbours"
WHERE_KNOWN = " ids where known, and otherwise "


@dataclass
class Groups:
    """The group of each frame.

    Attributes:
        names: One for each frame.
        basis: The id column that gave the groups, or what they were inferred from.
        alike_neighbours: Shape (pairs, 2). Frames that follow each other and show one scene.
    """

    names: np.ndarray
    basis: str
    alike_neighbours: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))


def describe_basis(basis: str) -> str:
    """What the groups stand for, in a sentence or two."""
    if basis in ID_COLUMNS:
        return f"Frames are grouped by the data's {basis} column."
    opening = (
        f"Only some frames have an id, so groups come from {basis}."
        if WHERE_KNOWN in basis
        else f"No patient or video ids were given, so groups were inferred from {basis}."
    )
    return f"{opening} They only approximate patients: one patient may be in several groups."


def thumbnails(frames: pd.DataFrame, data: DataConfig) -> FrameCache:
    """The frames at the size at which they are compared."""
    if len(frames) > MAX_COMPARED_FRAMES:
        raise UserError(
            f"{len(frames):,} frames are over the limit of {MAX_COMPARED_FRAMES:,} for comparing "
            "pixels. Give the manifest a patient or video column, and audit with --tables-only."
        )
    return FrameCache(frames, similarity.SIZE, data)


def find_groups(frame_set: FrameSet, data: DataConfig, pairs: pd.DataFrame | None = None) -> Groups:
    """Group the frames by their widest id, or else by their order and their pixels.

    `pairs` saves comparing the frames again, if the caller already has their `similar_pairs`.
    """
    frames = frame_set.frames
    if data.ids == "some":
        column = widest_id(frames)
    else:
        remedy = f"If its id is unknown, add {frame_set.layout.wording.some_ids}."
        column = declared_id(frame_set.sheet, remedy)
    in_folders = frame_set.layout.kind == "folders"
    if not column:
        return _infer_groups(frames, in_folders, data, pairs)
    names = same_ids(frames[column]).to_numpy(dtype=object, copy=True)
    basis = column if (names != "").all() else column + WHERE_KNOWN
    for narrower in frames.filter(items=ID_COLUMNS[ID_COLUMNS.index(column) + 1 :]):
        ids = same_ids(frames[narrower]).to_numpy(dtype=object)
        is_taken = (names == "") & (ids != "")
        names[is_taken] = f"{narrower} " + ids[is_taken]
    if (is_unknown := names == "").any():
        inferred = _infer_groups(frames[is_unknown], in_folders, data, None)
        names[is_unknown], basis = inferred.names, basis + inferred.basis
    elif basis != column:
        basis += "narrower ids"
    return Groups(join_groups(names, _copies(frames)), basis)


def _copies(frames: pd.DataFrame) -> np.ndarray:
    """A code for each frame, which identical files share."""
    return pd.factorize(frames["checksum" if "checksum" in frames else "image"])[0]


def _infer_groups(
    frames: pd.DataFrame, in_folders: bool, data: DataConfig, pairs: pd.DataFrame | None
) -> Groups:
    if "checksum" not in frames or len(frames) < 2:  # with tables alone, order is all there is
        return Groups(_names("block", _even_blocks(len(frames), data)), "frame order")
    small = thumbnails(frames, data)
    pairs = similarity.similar_pairs(small) if pairs is None else pairs
    links = similarity.near_duplicates(pairs)
    clusters = similarity.components(len(frames), links["a"], links["b"])
    clusters = join_groups(clusters, _copies(frames))
    if in_folders:
        return _group_scenes(frames, small, clusters, data)
    blocks = _cut_blocks(_cut_costs(small, pairs), _even_blocks(len(frames), data))
    return Groups(_names("block", _main_blocks(clusters, blocks)), FROM_ORDER)


def _group_scenes(
    frames: pd.DataFrame, small: FrameCache, clusters: np.ndarray, data: DataConfig
) -> Groups:
    scenes = find_scenes(frames["image"].reset_index(drop=True), small, data.n_folds)
    joined = join_groups(clusters, similarity.components(len(frames), *scenes.kept.T))
    are_chained = np.bincount(joined).max() > len(frames) / 2  # by copies, from scene to scene
    blocks = similarity.components(len(frames), *scenes.in_blocks.T)
    names = _main_blocks(clusters if are_chained else joined, blocks)
    if len(set(names)) == len(set(clusters)):
        return Groups(_names("set", clusters), FROM_DUPLICATES, scenes.alike)
    return Groups(_names("scene", names), FROM_SCENES, scenes.alike)


def _main_blocks(clusters: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """A cluster moves whole to its main block. Merging the blocks instead could chain them all."""
    table = pd.DataFrame({"cluster": clusters, "block": blocks})
    main = table.value_counts(sort=False).sort_index().groupby(level="cluster").idxmax().str[1]
    return main[clusters].to_numpy(int)


def _names(prefix: str, numbers: np.ndarray) -> np.ndarray:
    return np.array([f"{prefix}{number + 1}" for number in numbers], dtype=object)


def join_groups(names: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Merge the groups whose frames share a `links` code, under the first one's name."""
    codes, unique = pd.factorize(names, sort=True)
    merged = similarity.components(len(unique) + links.max() + 1, codes, len(unique) + links)
    first = np.unique(merged[: len(unique)], return_index=True)[1]
    return unique[first[merged[codes]]]


def _even_blocks(count: int, data: DataConfig) -> np.ndarray:
    return np.arange(count) * min(count, max(BLOCKS, 2 * data.n_folds)) // count


def _cut_costs(frames: FrameCache, pairs: pd.DataFrame) -> np.ndarray:
    """The cost of a cut before each frame: similar pairs parted, less the change of colour."""
    count = len(frames)
    span = pairs["b"] - pairs["a"]
    links = pairs[(pairs["similarity"] >= similarity.SAME_SCENE) & (span < 2 * count / BLOCKS)]
    opened = np.bincount(links["a"] + 1, minlength=count + 1)
    closed = np.bincount(links["b"] + 1, minlength=count + 1)
    colours = pd.DataFrame([frames[index].mean(axis=(0, 1)) for index in range(count)])
    hues = colours.div(colours.sum(axis=1) + 1, axis=0)
    before = hues.rolling(5, min_periods=1).median().shift(1)
    after = hues[::-1].rolling(5, min_periods=1).median()[::-1]
    change = (after - before).abs().sum(axis=1).rank(pct=True).to_numpy()
    return np.cumsum(opened - closed) - np.append(change, 0)


def _cut_blocks(costs: np.ndarray, even: np.ndarray) -> np.ndarray:
    """As many blocks as `even` has, of bounded length, with the cheapest cuts."""
    count, blocks = len(even), even[-1] + 1
    shortest = max(1, int(BLOCK_LENGTHS[0] * count / blocks))
    longest = int(np.ceil(BLOCK_LENGTHS[1] * count / blocks))
    totals = [np.where(np.arange(count + 1) == 0, 0.0, np.nan)]  # NaN: no way to cut there
    for _ in range(blocks - 1):
        reach = pd.Series(totals[-1]).rolling(longest - shortest + 1, min_periods=1).min()
        totals.append(costs + reach.shift(shortest).to_numpy())
    cuts = [count]
    for total in totals[:0:-1]:
        first = max(0, cuts[-1] - longest)
        cuts.append(first + int(np.nanargmin(total[first : cuts[-1] - shortest + 1])))
    return np.searchsorted(cuts[::-1], np.arange(count), side="right")
