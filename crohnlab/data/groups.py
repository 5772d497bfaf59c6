"""Groups of frames that must stay on one side of a split. Labels play no part."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crohnlab.config.data_settings import DataConfig
from crohnlab.data import similarity
from crohnlab.data.cache import FrameCache
from crohnlab.data.frame_set import FrameSet
from crohnlab.data.layouts import ID_COLUMNS
from crohnlab.errors import UserError
from crohnlab.files.sheets import same_spelling
from crohnlab.files.tables import cell_error

BLOCKS = 20
BLOCK_LENGTHS = (0.5, 1.75)  # relative to the mean
SAME_SCENE = 0.45  # similarity enough to discourage a cut, though not to forbid one
MAX_COMPARED_FRAMES = 200_000
FROM_ORDER = "frame order and near-duplicates"
FROM_DUPLICATES = "near-duplicates"


@dataclass
class Groups:
    names: np.ndarray  # one per frame
    basis: str  # the column that gave them, or what they were inferred from


def describe_basis(basis: str) -> str:
    if basis in ID_COLUMNS:
        return f"Frames are grouped by the data's {basis} column."
    return (
        f"The data has no patient or video ids, so groups were inferred from {basis}. "
        "They only approximate patients: one patient may be in several groups."
    )


def id_column(table: pd.DataFrame) -> str | None:
    """The widest kind of id that the table has: patient, else video, else group."""
    for column in ID_COLUMNS:
        if column in table and not (empty := table[column] == "").all():
            if empty.any():
                problem = "is empty, so the frame has no group. Fill it in, or remove the column."
                raise cell_error(table, empty, column, problem)
            return column
    return None


def thumbnails(frames: pd.DataFrame, data: DataConfig) -> FrameCache:
    if len(frames) > MAX_COMPARED_FRAMES:
        raise UserError(
            f"{len(frames):,} frames are over the limit of {MAX_COMPARED_FRAMES:,} for comparing "
            "pixels. Give the manifest a patient or video column, and audit with --tables-only."
        )
    return FrameCache(frames, similarity.SIZE, data)


def find_groups(dataset: FrameSet, data: DataConfig, pairs: pd.DataFrame | None = None) -> Groups:
    """`pairs` saves comparing the frames again, if the caller already has."""
    frames = dataset.frames
    copies = pd.factorize(frames["checksum" if "checksum" in frames else "image"])[0]
    if column := id_column(frames):
        return Groups(join_groups(same_spelling(frames[column]).to_numpy(), copies), column)

    ordered = dataset.layout.kind != "folders"
    if "checksum" not in frames:  # tables alone: order is all there is
        return Groups(_names("block", _even_blocks(len(frames), data)), "frame order")
    small = thumbnails(frames, data)
    pairs = similarity.similar_pairs(small) if pairs is None else pairs
    links = similarity.near_duplicates(pairs)
    clusters = join_groups(similarity.components(len(frames), links["a"], links["b"]), copies)
    if not ordered:
        return Groups(_names("set", clusters), FROM_DUPLICATES)
    blocks = _cut_blocks(_cut_costs(small, pairs), _even_blocks(len(frames), data))
    # A cluster moves whole to its main block. Merging the blocks instead could chain them all.
    table = pd.DataFrame({"cluster": clusters, "block": blocks})
    main = table.value_counts(sort=False).sort_index().groupby(level="cluster").idxmax().str[1]
    return Groups(_names("block", main[clusters].to_numpy(int)), FROM_ORDER)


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
    links = pairs[(pairs["similarity"] >= SAME_SCENE) & (span < 2 * count / BLOCKS)]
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
