"""The shape that makes crossed random effects quick to solve for.

Take one grouping factor together with those nested in it. Effects that belong to different levels
of it never share a row, so their cross-products form a block-diagonal matrix, which is eliminated
in one batched step. Only the remaining, "outer" effects meet a dense factorisation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from crohnlab.errors import UserError
from crohnlab.stats.mixed.design import RandomEffects

MAX_OPERATIONS = 2e11  # in one evaluation: a few seconds
MAX_CELLS = 1e8

Entries = Sequence[np.ndarray] | np.ndarray  # (effects, rows): the entries of Z that are not zero


class BlockMatrix(NamedTuple):
    """A symmetric matrix whose upper left corner is block-diagonal."""

    blocks: np.ndarray  # (count, size, size)
    links: np.ndarray  # (count, size, rest)
    dense: np.ndarray  # (rest, rest)


@dataclass(frozen=True)
class _Column:
    """Where each row of the table puts one effect, such as the observers' slope."""

    slots: np.ndarray  # among all the effects, of which the inner ones come first
    places: np.ndarray  # within a block, or within the dense part
    is_inner: bool


class Layout:
    """Gives every random effect its place in a `BlockMatrix`.

    Args:
        effects: The model's random effects.
        extra: How many more columns the dense part gets, after the outer effects.

    Attributes:
        inner: For each term in the blocks, how many of its levels one block has room for.
        outer: For each other term, its number of levels.
    """

    def __init__(self, effects: Sequence[RandomEffects], extra: int = 0) -> None:
        widths = [len(term.names) for term in effects]
        parents = _cheapest_blocks(effects, extra)
        self.inner = {index: int(np.bincount(block).max()) for index, block in parents.items()}
        self.outer = {i: term.levels for i, term in enumerate(effects) if i not in parents}
        self.count = int(next(iter(parents.values())).max()) + 1
        self.size = sum(room * widths[index] for index, room in self.inner.items())
        self.outer_size = sum(levels * widths[index] for index, levels in self.outer.items())
        self.rest = self.outer_size + extra
        self.inner_size = self.count * self.size
        self._columns: list[_Column] = []
        taken = {True: 0, False: 0}
        for index, (term, width) in enumerate(zip(effects, widths, strict=True)):
            if is_inner := index in parents:
                block = parents[index]
                rank = pd.Series(block).groupby(block).cumcount().to_numpy()[term.codes]
                origin = block[term.codes] * self.size
            else:
                rank, origin = term.codes, np.array(self.inner_size)
            for position in range(width):
                places = taken[is_inner] + rank * width + position
                self._columns.append(_Column(origin + places, places, is_inner))
            taken[is_inner] += (self.inner | self.outer)[index] * width

    def sums(self, values: Entries, by_row: np.ndarray) -> np.ndarray:
        """Z'x for a vector x with a value for each row."""
        total = np.zeros(self.inner_size + self.rest)
        for column, entries in zip(self._columns, values, strict=True):
            total += np.bincount(column.slots, entries * by_row, len(total))
        return total

    def by_row(self, vector: np.ndarray) -> np.ndarray:
        """(effects, rows): from a value for each slot, those that apply to each row."""
        return np.array([vector[column.slots] for column in self._columns])

    def cross_products(self, values: Entries, weights: np.ndarray | float = 1.0) -> BlockMatrix:
        """Z'WZ, with zeros in the extra columns."""
        in_blocks, in_links = self.inner_size * self.size, self.inner_size * self.rest
        flat = np.zeros(in_blocks + in_links + self.rest**2)
        for first, second, cells in self._pairs():
            # Each pair is visited once, and adding the transpose below doubles the diagonal.
            share = 0.5 if first == second else 1.0
            np.add.at(flat, cells, values[first] * values[second] * (share * weights))
        blocks = flat[:in_blocks].reshape(self.count, self.size, self.size)
        links = flat[in_blocks : in_blocks + in_links].reshape(self.count, self.size, self.rest)
        dense = flat[in_blocks + in_links :].reshape(self.rest, self.rest)
        return BlockMatrix(blocks + blocks.mT, links, dense + dense.T)

    def times_rows(self, matrix: BlockMatrix, values: np.ndarray) -> np.ndarray:
        """(effects, rows): the matrix times each row of Z, at that row's own slots."""
        flat = np.concatenate([part.ravel() for part in matrix])
        products = np.zeros_like(values)
        for first, second, cells in self._pairs():
            entries = flat[cells]
            products[first] += entries * values[second]
            if first != second:
                products[second] += entries * values[first]
        return products

    def _pairs(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each pair of effects, with each row's cell in the three parts laid end to end."""
        for first, second in combinations_with_replacement(range(len(self._columns)), 2):
            row, column = self._columns[first], self._columns[second]
            if column.is_inner and not row.is_inner:
                row, column = column, row
            if column.is_inner:
                yield first, second, row.slots * self.size + column.places
            else:
                start = self.inner_size * self.size
                yield first, second, row.slots * self.rest + column.places + start


def _parents(child: RandomEffects, parent: RandomEffects) -> np.ndarray | None:
    """Each child level's parent level, if it has only one."""
    parents = np.empty(child.levels, int)
    parents[child.codes] = parent.codes
    return parents if (parents[child.codes] == parent.codes).all() else None


def _cheapest_blocks(effects: Sequence[RandomEffects], extra: int) -> dict[int, np.ndarray]:
    """The terms to eliminate, each with the block of each of its levels."""
    options = []
    for top in effects:
        nested, size, rest = {}, 0.0, float(extra)
        for index, term in enumerate(effects):
            if (parents := _parents(term, top)) is None:
                rest += term.levels * len(term.names)
            else:
                nested[index] = parents
                size += np.bincount(parents).max() * len(term.names)
        operations = top.levels * size * (size + rest) ** 2 + rest**3
        options.append((operations, top.levels * size * (size + rest) + rest**2, nested))
    operations, cells, nested = min(options, key=lambda option: option[0])
    if operations > MAX_OPERATIONS or cells > MAX_CELLS:
        raise UserError(
            "The model crosses several factors of thousands of levels each, which is over the "
            "limit. Use a sample of the levels of one of them."
        )
    return nested


def whiten(blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each block B, the inverse of the Cholesky factor of B + I, and log det(B + I)."""
    lower = np.linalg.cholesky(blocks + np.eye(blocks.shape[1]))
    return np.linalg.inv(lower), 2 * np.log(lower.diagonal(axis1=1, axis2=2)).sum(axis=1)


class Factorisation:
    """The Cholesky factorisation of a `BlockMatrix` plus the identity."""

    def __init__(self, matrix: BlockMatrix) -> None:
        count, size, rest = matrix.links.shape
        self.whitening, log_determinants = whiten(matrix.blocks)
        self.links = (self.whitening @ matrix.links).reshape(count * size, rest)
        self.corner = np.linalg.cholesky(matrix.dense + np.eye(rest) - self.links.T @ self.links)
        self.log_determinant = log_determinants.sum() + 2 * np.log(self.corner.diagonal()).sum()

    def solve(self, vector: np.ndarray) -> np.ndarray:
        """The matrix's inverse times a vector."""
        inner, outer = np.split(vector, [len(self.links)])
        in_blocks = (len(self.whitening), -1, 1)
        inner = (self.whitening @ inner.reshape(in_blocks)).ravel()
        outer = self._solve_corner(outer - inner @ self.links)
        inner = self.whitening.mT @ (inner - self.links @ outer).reshape(in_blocks)
        return np.append(inner, outer)

    def inverse(self) -> BlockMatrix:
        """The entries of the inverse at which the matrix itself has any."""
        count, size, rest = *self.whitening.shape[:2], len(self.corner)
        dense = self._solve_corner(np.eye(rest))
        eliminated = self.whitening.mT @ self.links.reshape(count, size, rest)
        links = -(eliminated.reshape(self.links.shape) @ dense).reshape(eliminated.shape)
        return BlockMatrix(self.whitening.mT @ self.whitening - links @ eliminated.mT, links, dense)

    def _solve_corner(self, right: np.ndarray) -> np.ndarray:
        return linalg.cho_solve((self.corner, True), right, check_finite=False)
