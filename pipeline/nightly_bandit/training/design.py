"""The design matrix, kept as factors so that its cost follows the number of rows.

Row `i` belongs to a unit `u[i]`: a story, or a cohort of stories. Its linear predictor is

    x[i]' own[u[i]] + c[i]' common

where `x` (d entries) and `c` (k entries) are each a run of factors, side by side.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import (
    Categorical,
    Floats,
    Ints,
    batches,
    group_rows,
    smallest_int,
)
from nightly_bandit.data.segments import runs_of

_ROWS_AT_ONCE = 32_768  # they stay in the processor's cache
_DENSE_ROWS_AT_ONCE = 1024
_ROWS_PER_CELL = 16  # factors share a block while its cells are this much fewer than the rows

Parts = Sequence[tuple[slice, float]]  # runs of rows, each with a weight


@dataclass(frozen=True)
class Factor:
    """Adjacent columns, whose row `i` is `basis[codes[i]]`."""

    codes: Ints  # [rows]
    basis: Floats  # [values, columns]

    @property
    def column(self) -> Categorical[int]:
        return Categorical(range(len(self.basis)), self.codes)

    @staticmethod
    def intercept(rows: int) -> "Factor":
        return Factor(np.zeros(rows, np.int8), np.ones((1, 1)))


class Weights(NamedTuple):
    own: Floats  # [units, d]
    common: Floats  # [k]

    def plus(self, other: "Weights") -> "Weights":
        return Weights(self.own + other.own, self.common + other.common)


class Gram(NamedTuple):
    """Weighted sums of outer products over the rows."""

    own: Floats  # [units, d, d]: each unit's sum(w x x')
    cross: Floats  # [units, d, k]: each unit's sum(w x c')
    common: Floats  # [k, k]: sum(w c c')

    def times(self, weights: Weights) -> Weights:
        return Weights(
            np.einsum("uij,uj->ui", self.own, weights.own) + self.cross @ weights.common,
            np.tensordot(weights.own, self.cross, 2) + self.common @ weights.common,
        )


class _PlacedFactor(NamedTuple):
    """A factor, and where its weights are in `[own.ravel(), common]`."""

    factor: Factor
    start: int
    stride: int  # from one unit's weights to the next one's; 0 for common weights


class _Block(NamedTuple):
    """Some factors' columns, as a sparse matrix over cells: rows that are equal in all of them."""

    row_cell: Ints  # [rows]
    cells: int
    cell: Ints  # [non-zeros]
    column: Ints  # [non-zeros]: an index into `[own.ravel(), common]`
    value: Floats  # [non-zeros]

    def times(self, weights: Floats) -> Floats:
        """[cells]"""
        products = self.value * weights.take(self.column)
        return Categorical(range(self.cells), self.cell).total(products)


class Design:
    def __init__(
        self, unit: Categorical[int], own: Sequence[Factor], common: Sequence[Factor] = ()
    ) -> None:
        self.unit = unit
        self.units = len(unit.values)
        self.own_size = sum(factor.basis.shape[1] for factor in own)
        self.common_size = sum(factor.basis.shape[1] for factor in common)
        self._common_start = self.units * self.own_size  # in `[own.ravel(), common]`
        self._own = own
        self._common = common

    def times(self, weights: Weights, dtype: type = float) -> Iterator[tuple[slice, Floats]]:
        """The linear predictor, a batch of rows at a time."""
        flat = np.concatenate([weights.own.ravel(), weights.common])
        blocks = [*self._own_blocks, *self._common_blocks]
        by_cell: list[Floats] = [block.times(flat).astype(dtype) for block in blocks]
        for rows in batches(len(self.unit), _ROWS_AT_ONCE):
            predictor = np.zeros(rows.stop - rows.start, dtype)
            for block, values in zip(blocks, by_cell, strict=True):
                predictor += values.take(block.row_cell[rows])
            yield rows, predictor

    def sums(self, values: Floats, parts: Parts) -> Weights:
        """`sum(value x)` for each unit and `sum(value c)`."""
        flat = _sums(self._common_blocks, values, parts, self._common_start + self.common_size)
        return Weights(self.own_sums(values, parts), flat[self._common_start :])

    def own_sums(self, values: Floats, parts: Parts) -> Floats:
        flat = _sums(self._own_blocks, values, parts, self._common_start)
        return flat.reshape(self.units, self.own_size)

    def gram(self, rows: Ints, weight: Floats) -> Gram:
        """Of these rows, each with its weight."""
        d = self.own_size
        k = self.common_size
        gram = Gram(np.zeros((self.units, d, d)), np.zeros((self.units, d, k)), np.zeros((k, k)))
        factors = [*self._own, *self._common]
        bases = [factor.basis for factor in factors]
        codes = [factor.codes.take(rows) for factor in factors]
        for unit, part in self._by_unit(rows):
            dense = np.hstack(
                [basis.take(each[part], axis=0) for basis, each in zip(bases, codes, strict=True)]
            )
            dense *= np.sqrt(weight[part])[:, None]
            products = dense.T @ dense
            gram.own[unit] += products[:d, :d]
            gram.cross[unit] += products[:d, d:]
            gram.common[:] += products[d:, d:]
        return gram

    def _by_unit(self, rows: Ints) -> Iterator[tuple[int, Ints]]:
        """Batches of places in `rows` that are all of one unit."""
        unit = self.unit.codes[rows]
        order = np.argsort(unit, kind="stable")
        edges = np.searchsorted(unit[order], np.arange(self.units + 1))
        for number, (start, end) in enumerate(pairwise(edges.tolist())):
            for part in batches(end - start, _DENSE_ROWS_AT_ONCE):
                yield number, order[start:end][part]

    @cached_property
    def _own_blocks(self) -> list[_Block]:
        placed = [
            _PlacedFactor(factor, entries.start, stride=self.own_size)
            for factor, entries in zip(self._own, side_by_side(self._own), strict=True)
        ]
        return _blocks(self.unit, placed)

    @cached_property
    def _common_blocks(self) -> list[_Block]:
        placed = [
            _PlacedFactor(factor, self._common_start + entries.start, stride=0)
            for factor, entries in zip(self._common, side_by_side(self._common), strict=True)
        ]
        one_unit = Factor.intercept(len(self.unit)).column
        return _blocks(one_unit, placed)


def side_by_side(factors: Sequence[Factor]) -> list[slice]:
    """Each factor's columns, among those of them all."""
    edges = accumulate((factor.basis.shape[1] for factor in factors), initial=0)
    return [slice(*pair) for pair in pairwise(edges)]


def _sums(blocks: Sequence[_Block], values: Floats, parts: Parts, size: int) -> Floats:
    """The transpose of these columns, times the weighted values."""
    by_cell = [np.zeros(block.cells) for block in blocks]
    for part, weight in parts:
        for rows in batches(len(values[part]), _ROWS_AT_ONCE):
            weighted = np.multiply(values[part][rows], weight, dtype=float)
            for block, totals in zip(blocks, by_cell, strict=True):
                np.add.at(totals, block.row_cell[part][rows], weighted)
    flat = np.zeros(size)
    for block, totals in zip(blocks, by_cell, strict=True):
        np.add.at(flat, block.column, block.value * totals.take(block.cell))
    return flat


def _blocks(unit: Categorical[int], factors: Sequence[_PlacedFactor]) -> list[_Block]:
    """As few as there is room for, since each costs a pass over the rows."""
    room = len(unit) / _ROWS_PER_CELL / max(len(unit.values), 1)
    for count in range(1, len(factors) + 1):
        groups: list[list[_PlacedFactor]] = [[] for _ in range(count)]
        for placed in sorted(factors, key=lambda each: -len(each.factor.basis)):
            min(groups, key=_combinations).append(placed)
        # A group may always be as large as its largest factor, which cannot be split.
        if all(_combinations(group) <= max(room, _combinations(group[:1])) for group in groups):
            return [_block(unit, group) for group in groups if group]
    return []


def _combinations(factors: Sequence[_PlacedFactor]) -> int:
    return prod(max(len(each.factor.basis), 1) for each in factors)


def _block(unit: Categorical[int], factors: Sequence[_PlacedFactor]) -> _Block:
    example, row_cell = group_rows([unit, *(each.factor.column for each in factors)], len(unit))
    cell_unit = unit.codes[example].astype(np.intp)
    cells = []
    columns = []
    values = []
    for factor, start, stride in factors:
        value_of, column_of = np.nonzero(factor.basis)
        lengths = np.bincount(value_of, minlength=len(factor.basis))
        cell, non_zero = runs_of(lengths, factor.codes[example])
        cells.append(cell)
        columns.append(start + stride * cell_unit[cell] + column_of[non_zero])
        values.append(factor.basis[value_of, column_of][non_zero])
    return _Block(
        row_cell=row_cell.astype(smallest_int(len(example))),
        cells=len(example),
        cell=np.concatenate(cells),
        column=np.concatenate(columns),
        value=np.concatenate(values),
    )
