"""Columns of few distinct values, and grouping by them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from math import prod
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

_ROWS_AT_ONCE = 2**16

T = TypeVar("T", bound=Hashable)
U = TypeVar("U", bound=Hashable)


@dataclass(frozen=True)
class Categorical(Generic[T]):
    """A column whose row `i` is `values[codes[i]]`. `values` has no repeats.

    There may be millions of rows, so `codes` can be as narrow as a byte: widen them for arithmetic.
    """

    values: Sequence[T]
    codes: Ints

    @staticmethod
    def of(rows: Iterable[U]) -> "Categorical[U]":
        index: dict[U, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(index.__getitem__, rows), np.int32)
        return Categorical(list(index), codes)

    @staticmethod
    def concat(parts: Sequence["Categorical[U]"]) -> "Categorical[U]":
        if not parts:
            return Categorical.of([])
        if len(parts) == 1:
            return parts[0]
        merged = Categorical.of(chain.from_iterable(part.values for part in parts))
        starts = np.cumsum([len(part.values) for part in parts])[:-1]
        recodes = np.split(merged.codes.astype(smallest_int(len(merged.values))), starts)
        codes = [recode.take(part.codes) for recode, part in zip(recodes, parts, strict=True)]
        return Categorical(merged.values, np.concatenate(codes))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Categorical[T]":
        return Categorical(self.values, self.codes[rows])

    def map(self, function: Callable[[T], U]) -> "Categorical[U]":
        mapped = Categorical.of(map(function, self.values))
        return mapped[self.codes]

    def apply(self, function: Callable[[T], Any], dtype: type = np.intp) -> NDArray[Any]:
        """`function` of every row, computed once for each distinct value."""
        return np.array([function(value) for value in self.values], dtype)[self.codes]

    def canonical(self) -> "Categorical[T]":
        """The same rows with only the values in use, sorted: equal columns come out identical."""
        values: Sequence[Any] = self.values
        used = np.flatnonzero(np.bincount(self.codes.ravel(), minlength=len(values)))
        try:
            order = sorted(used.tolist(), key=values.__getitem__)
        except TypeError:  # a candidate feature may mix None, numbers and text
            order = sorted(used.tolist(), key=lambda code: _by_type(values[code]))
        recode = np.zeros(len(values), smallest_int(len(order)))
        if order == list(range(len(values))):
            return Categorical(list(values), self.codes.astype(recode.dtype, copy=False))
        recode[order] = np.arange(len(order))
        return Categorical([values[code] for code in order], recode.take(self.codes))

    def total(self, weights: NDArray[Any]) -> Floats:
        """The sum of `weights` for each of `values`."""
        return np.bincount(self.codes, weights, len(self.values)).astype(float, copy=False)

    def at(self, row: int) -> T:
        return self.values[int(self.codes[row])]

    def tolist(self) -> list[T]:
        return list(map(self.values.__getitem__, self.codes.tolist()))


def _by_type(value: Any) -> tuple[str, Any]:
    return type(value).__name__, value


def smallest_int(highest: float) -> np.dtype[Any]:
    """The smallest signed type that holds every number up to this one."""
    return np.min_scalar_type(-1 - int(highest))


def batches(count: int, size: int) -> list[slice]:
    """Slices that cover `count` items, at most `size` at a time.

    >>> batches(5, 2)
    [slice(0, 2, None), slice(2, 4, None), slice(4, 5, None)]
    """
    step = max(size, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def group_rows(columns: Collection[Categorical[Any]], rows: int) -> tuple[Ints, Ints]:
    """Group equal rows, in the order of their codes: a row of each group, and each row's group."""
    is_narrow = prod(len(column.values) for column in columns) < 2**31
    key: Ints = np.zeros(rows, np.int32 if is_narrow else np.int64)
    span = 1  # every key is below it
    for column in columns:
        size = len(column.values)
        if span * size >= 2**62:
            key = np.unique(key, return_inverse=True)[1].astype(np.int64)
            span = rows
        if size > 1:
            key *= size
            key += column.codes
            span *= size
    if (key[1:] >= key[:-1]).all():  # as a day's counts are
        is_first = np.ones(rows, bool)
        is_first[1:] = key[1:] != key[:-1]
        return np.flatnonzero(is_first), is_first.cumsum(dtype=key.dtype) - 1
    if span > 8 * rows:  # otherwise a table of every key beats a sort
        distinct, key = np.unique(key, return_inverse=True)
        span = len(distinct)
    example = np.full(span, -1, np.intp)
    for part in batches(rows, _ROWS_AT_ONCE):
        example[key[part]] = np.arange(part.start, part.stop)
    is_used = example >= 0
    group_of_key = is_used.cumsum() - 1
    for part in batches(rows, _ROWS_AT_ONCE):  # in place: there may be millions
        key[part] = group_of_key.take(key[part])
    return example[is_used], key
