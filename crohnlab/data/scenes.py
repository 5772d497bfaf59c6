"""Frames in class folders that follow each other by number and show one scene.

Whether the numbers mean anything differs from one data set to the next, and even within a folder.
So the order is used only where neighbours are more alike than frames that lie far apart.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
import pandas as pd
from natsort import index_natsorted

from crohnlab.data import similarity
from crohnlab.data.cache import FrameCache

SHORTEST_SEQUENCE = 8
STRETCH = 5  # how many steps in a row must be small, where the folder as a whole has no order
UNUSUAL = 0.1  # a step is small if fewer than this share of distant pairs are as close
SMALL_STEP = 0.6  # and if it is under this share of their median distance
ORDERED_RANK = 0.3  # the mean rank of a folder's steps, which is 0.5 in a random order
SHORTEST_BLOCK = 1 / 16  # of its folder
LASTING = 10  # frames
SAME_COLOUR = 0.25  # of the median distance between frames; a smaller change is no new scene


@dataclass(frozen=True)
class Scenes:
    """Links between frames, each of shape (links, 2), as positions in the data set."""

    alike: np.ndarray  # neighbours that show one scene
    kept: np.ndarray  # the same, but for the cuts in a scene that fills most of its folder
    in_blocks: np.ndarray  # those and the other neighbours that share a block of an ordered folder


def find_scenes(images: pd.Series, thumbnails: FrameCache, n_folds: int) -> Scenes:
    """Look along each folder, and along all the names if their numbers run across the folders."""
    colours = np.stack([_colour_layout(thumbnails[row]) for row in range(len(images))])
    folders = images.str.rpartition("/")
    sequences = [(rows, True) for rows in folders.groupby(0).indices.values()]
    if folders[2].is_unique:
        sequences.append((np.array(index_natsorted(folders[2])), False))
    alike, kept, in_blocks = ([np.empty((0, 2), int)] for _ in range(3))
    for rows, is_a_folder in sequences:
        if len(rows) < SHORTEST_SEQUENCE:
            continue
        steps = np.column_stack([rows[:-1], rows[1:]])
        ranks, is_small = _judge_steps(colours[rows])
        is_ordered = ranks.mean() < min(ORDERED_RANK, 0.5 - 4 * (12 * len(ranks)) ** -0.5)
        is_alike = _same_texture(steps, thumbnails)
        is_alike |= is_small if is_ordered else _in_a_stretch(is_small)
        if not is_a_folder:  # the steps within a folder have been judged there
            is_alike &= folders[0].to_numpy()[steps[:, 0]] != folders[0].to_numpy()[steps[:, 1]]
        is_kept = _with_long_runs_cut(is_alike, colours[rows], n_folds)
        alike.append(steps[is_alike])
        kept.append(steps[is_kept])
        is_in_a_block = (
            _in_blocks(is_kept, colours[rows], n_folds) if is_ordered and is_a_folder else is_kept
        )
        in_blocks.append(steps[is_in_a_block])
    return Scenes(*map(np.concatenate, (alike, kept, in_blocks)))


def _colour_layout(thumbnail: np.ndarray) -> np.ndarray:
    """The mean colours of a 6 x 6 grid, without the rim of the field of view."""
    grid = cv2.resize(thumbnail, (8, 8), interpolation=cv2.INTER_AREA)
    return grid[1:7, 1:7].ravel().astype(np.float32)


def _step_sizes(colours: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(colours, axis=0)).mean(axis=1)


def _far_distances(colours: np.ndarray) -> np.ndarray:
    """How much frames differ that lie far apart, in rising order."""
    offsets = np.unique(np.linspace(len(colours) / 4, len(colours) / 2, 8).astype(int))
    distant = [np.abs(colours - np.roll(colours, by, axis=0)).mean(axis=1) for by in offsets]
    return np.sort(np.concatenate(distant))


def _judge_steps(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each step: the share of distant pairs that are as close, and whether it is small."""
    distances, sizes = _far_distances(colours), _step_sizes(colours)
    ranks = np.searchsorted(distances, sizes, side="right") / len(distances)
    return ranks, (ranks < UNUSUAL) & (sizes < SMALL_STEP * np.median(distances))


def _same_texture(steps: np.ndarray, thumbnails: FrameCache) -> np.ndarray:
    scores = []
    for start in range(0, len(steps), similarity.CHUNK):
        chunk = steps[start : start + similarity.CHUNK]
        rows = [*chunk[:, 0], chunk[-1, 1]]
        textures = np.stack([similarity.texture_of(thumbnails[row]) for row in rows])
        scores.append(similarity.best_correlation(textures[:-1], textures[1:]))
    return np.concatenate(scores) >= similarity.SAME_SCENE


def _in_a_stretch(is_small: np.ndarray) -> np.ndarray:
    runs = np.cumsum(~is_small)
    return is_small & (np.bincount(runs, is_small)[runs] >= STRETCH)


def _with_long_runs_cut(is_alike: np.ndarray, colours: np.ndarray, n_folds: int) -> np.ndarray:
    """A scene that fills most of a folder is cut at its largest steps, or no fold could be made."""
    is_kept, sizes = is_alike.copy(), _step_sizes(colours)
    edges = [0, *(np.flatnonzero(~is_alike) + 1), len(colours)]
    pending = [run for run in pairwise(edges) if run[1] - run[0] > len(colours) / 2]
    while pending:
        first, end = pending.pop()
        if end - first > max(2, len(colours) / n_folds):
            margin = (end - first) // 4
            step = first + margin + int(sizes[first + margin : end - 1 - margin].argmax())
            is_kept[step] = False
            pending += [(first, step + 1), (step + 1, end)]
    return is_kept


def _in_blocks(is_kept: np.ndarray, colours: np.ndarray, n_folds: int) -> np.ndarray:
    """Cut only at the most lasting changes of colour, since a lesion outlasts a jolt."""
    table = pd.DataFrame(colours)
    before = table.rolling(LASTING, min_periods=1).mean().to_numpy()[:-1]
    after = table[::-1].rolling(LASTING, min_periods=1).mean().to_numpy()[::-1][1:]
    change = np.abs(after - before).mean(axis=1) + _step_sizes(colours) / 2
    shortest, cuts = SHORTEST_BLOCK * len(colours), [-1, len(is_kept)]
    for step in np.argsort(-change, kind="stable").tolist():
        if not is_kept[step] and all(abs(step - cut) >= shortest for cut in cuts):
            cuts.append(step)
    starts = _between_scenes([cut + 1 for cut in sorted(cuts)], colours, n_folds)
    return ~np.isin(np.arange(1, len(colours)), starts)


def _between_scenes(edges: list[int], colours: np.ndarray, n_folds: int) -> list[int]:
    """Drop the edges at which the colour stays the same, as long as the folds can still be even."""
    reach = int(np.ceil(SHORTEST_BLOCK * len(colours) / 2))
    means = colours.reshape(len(colours), -1, 3).mean(axis=1)
    changes = {
        edge: np.abs(means[edge - reach : edge].mean(0) - means[edge : edge + reach].mean(0)).mean()
        for edge in edges[1:-1]
    }
    same_colour = SAME_COLOUR * np.median(_far_distances(colours))
    longest = len(colours) / max(4, n_folds - 1)
    for edge in sorted(changes, key=changes.__getitem__):
        at = edges.index(edge)
        is_too_long = edges[at + 1] - edges[at - 1] > longest
        if changes[edge] < same_colour and not is_too_long and len(edges) > n_folds + 3:
            edges = [*edges[:at], *edges[at + 1 :]]
    return edges
