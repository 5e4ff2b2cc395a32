"""The context vector `x`: its columns of the design, and the `Encoder` that serves it."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.categorical import Categorical, Floats, Ints
from nightly_bandit.data.features import Encoder
from nightly_bandit.training.design import Factor
from nightly_bandit.training.layouts import ContextColumn, Layout
from nightly_bandit.training.table import Table

_Ones = tuple[int, ...]  # the entries that one value sets


class EntryGroup(NamedTuple):
    """One feature's entries of `x`, or of `f`."""

    name: str
    entries: Ints
    correlation: Floats  # of their weights, before any data

    @staticmethod
    def independent(name: str, entries: Sequence[int]) -> "EntryGroup":
        return EntryGroup(name, np.array(entries, np.intp), np.eye(len(entries)))


class ContextFeatures:
    """`x[0]` is 1, and each feature's entries follow. `factors` and `groups` are in that order."""

    def __init__(
        self, table: Table, settings: Settings, story_features: Collection[str] = ()
    ) -> None:
        self.names = settings.features.context
        self.levels: dict[str, dict[str, int]] = {}
        self.own_levels: dict[str, dict[str, int]] = {}  # less those that are in clusters
        self.size = 1
        self.factors = [Factor.intercept(len(table))]
        self.groups = [EntryGroup.independent("any reader", [0])]
        multi_valued = settings.features.multi_valued
        self._multi_valued = tuple(name for name in multi_valued if name in self.names)
        self._bins: dict[str, list[tuple[float, int]]] = {}
        self._pooled: dict[str, int] = {}
        for name in self.names:
            column = ContextColumn(name, table, name in self._multi_valued)
            if settings.model.kind == "disjoint":
                layout = column.plain_layout()
            else:
                layout = column.learned_layout(name in story_features)
            entries = self._assign_entries(name, layout)
            halves = self._ones_by_half(column, layout, entries)
            self.factors.append(_indicators(halves, column, table, entries))
            group = EntryGroup(f"reader {name}", np.array(entries, np.intp), layout.correlation())
            self.groups.append(group)

    def encoder(self, unseen_variance: Mapping[str, float]) -> Encoder:
        return Encoder(self.levels, self._multi_valued, unseen_variance, self._bins, self._pooled)

    def _assign_entries(self, name: str, layout: Layout) -> range:
        """Give the feature the next entries, and note them for the encoder."""
        entries = range(self.size, self.size + layout.size)
        self.size = entries.stop
        if layout.lowest:
            self._bins[name] = list(zip(layout.lowest, entries, strict=False))
        level_entries = entries[len(layout.lowest) : layout.first_cluster]
        self.own_levels[name] = dict(zip(layout.levels, level_entries, strict=True))
        self.levels[name] = dict(self.own_levels[name])
        if layout.clusters:
            served = entries[layout.first_cluster] + layout.clusters.served
            self.levels[name].update(zip(layout.clusters.levels, served.tolist(), strict=True))
        if layout.is_pooled:
            self._pooled[name] = entries[-1]
        return entries

    def _ones_by_half(
        self, column: ContextColumn, layout: Layout, entries: range
    ) -> list[list[_Ones]]:
        """For each value, as it is served; but a clustered level's is by half of the window."""
        encoder = self.encoder({column.name: 0.0})
        served = [encoder.encode_levels(column.name, value)[0] for value in column.column.values]
        if not layout.clusters:
            return [served, served]
        places = column.places(layout.clusters.levels).tolist()
        trained = entries[layout.first_cluster] + layout.clusters.trained
        return [
            [
                (half[place],) if place < len(half) else ones
                for place, ones in zip(places, served, strict=True)
            ]
            for half in trained.tolist()
        ]


def _indicators(
    halves: Sequence[Sequence[_Ones]], column: ContextColumn, table: Table, entries: range
) -> Factor:
    distinct = Categorical.of(chain.from_iterable(halves))
    basis = np.zeros((len(distinct.values), len(entries)))
    for row, ones in zip(basis, distinct.values, strict=True):
        row[[entry - entries.start for entry in ones]] = 1
    half_of_day = np.arange(table.span) % 2
    recode = distinct.codes.reshape(2, -1)[half_of_day]
    return Factor(table.recoded(column.column.codes, recode), basis)
