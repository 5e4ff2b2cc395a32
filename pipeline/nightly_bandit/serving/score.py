"""Score: the mean and width of each candidate in a context."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nightly_bandit.categorical import Floats, Ints, group_rows
from nightly_bandit.features import Contexts
from nightly_bandit.fitted import Model, StoryFeatures

NO_STORY = -1  # pads the shorter candidate lists of a batch
_GATHERED_AT_ONCE = 1 << 17  # numbers; small enough to stay in the processor's cache


class Scores(NamedTuple):
    """Arrays with one entry for each candidate. Padding has a mean of minus infinity."""

    mean: Floats
    width: Floats
    on_trial: Floats  # 1 for a new story that is still owed shows, else 0


class Scorer:
    """A model laid out so that scoring is one gather and one product.

    `x` holds only zeros and ones, so `x' weights` and `x' covariance x` are sums of a few cells
    of the story's row in one table.
    """

    def __init__(self, model: Model, stories: Mapping[str, StoryFeatures]) -> None:
        """`stories` describes those that may be offered; any other new one has no features."""
        self.encoder, self._log_odds = model.encoder, model.kind == "hybrid"
        fitted, size = len(model.stories), model.encoder.size
        new = sorted(stories.keys() - set(model.stories))
        self.rows = {story: row for row, story in enumerate([*model.stories, *new])}
        self.unknown_row = len(self.rows)

        # A row is the weights, the covariance, the trial mark, and a zero for padding to point at.
        self._stride = size + model.covariance.shape[1] + 2
        table = np.zeros((len(self.rows) + 1, self._stride))
        table[:fitted, :size], table[:fitted, size:-2] = model.weights, model.covariance
        table[:fitted, -2], table[fitted:, -2] = model.on_trial, 1
        prior = model.shared.prior([*(stories[story] for story in new), {}])
        table[fitted:, :size], table[fitted:, size:-2] = prior
        self._table = table.ravel()

        self._cell = np.full((size + 1, size + 1), self._stride - 1)
        upper, lower = np.triu_indices(size)
        self._cell[upper, lower] = self._cell[lower, upper] = size + np.arange(len(upper))
        self._weight_cell = np.append(np.arange(size), self._stride - 1)

    def rows_of(self, stories: Sequence[str]) -> Ints:
        return np.array([self.rows.get(story, self.unknown_row) for story in stories], np.intp)

    def cells(self, entries: Ints) -> Ints:
        """Which cells of a row to sum, for the encoded context along the last axis."""
        first, second, _ = _layout(entries.shape[-1])
        pairs = self._cell[entries[..., first], entries[..., second]]
        trial = np.full((*entries.shape[:-1], 1), self._stride - 2)
        return np.concatenate([self._weight_cell[entries], pairs, trial], axis=-1)

    def score(self, rows: Ints, cells: Ints, unseen_variance: Floats | float) -> Scores:
        """Scores of `rows[..., candidates]`, for contexts given as `cells[..., 1, :]`."""
        gathered = self._table.take((rows * self._stride)[..., None] + cells)
        sums = gathered @ _summing(cells.shape[-1])
        mean, width = sums[..., 0], np.sqrt(np.maximum(sums[..., 1] + unseen_variance, 0.0))
        if self._log_odds:
            against = np.exp(-mean)
            mean = 1 / (1 + against)
            width *= mean * mean * against  # the slope of the logistic curve
        return Scores(mean, width, sums[..., 2])

    def score_visits(self, contexts: Contexts, stories: Sequence[str], offered: Ints) -> Scores:
        """Scores for many visits. `offered[visit]` indexes `stories`, padded with `NO_STORY`."""
        example, context = group_rows([contexts[f] for f in self.encoder.columns], len(offered))
        distinct = {name: contexts[name][example] for name in self.encoder.columns}
        entries, unseen = self.encoder.encode(distinct, len(example))
        rows = np.append(self.rows_of(stories), self.unknown_row)
        if len(example) * len(rows) < offered.size:  # contexts repeat: score each pair once
            grid = np.broadcast_to(rows, (len(example), len(rows)))
            pair = context[:, None] * len(rows) + np.where(offered < 0, len(stories), offered)
            scores = Scores(*(each.take(pair) for each in self._chunked(grid, entries, unseen)))
        else:
            scores = self._chunked(rows[offered], entries[context], unseen[context])
        scores.mean[offered < 0] = -np.inf
        return scores

    def _chunked(self, rows: Ints, entries: Ints, unseen: Floats) -> Scores:
        scores = np.empty((len(Scores._fields), *rows.shape))
        step = 1 + 2 * _GATHERED_AT_ONCE // (1 + rows.shape[1] * entries.shape[1] ** 2)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            cells = self.cells(entries[part])[:, None]
            scores[:, part] = self.score(rows[part], cells, unseen[part, None])
        return Scores(*scores)


@cache
def _layout(entries: int) -> tuple[Ints, Ints, int]:
    first, second = np.triu_indices(entries)
    return first, second, entries + len(first) + 1


@cache
def _summing(cells: int) -> Floats:
    """The matrix that turns gathered cells into (score, variance, trial mark)."""
    entries = next(n for n in range(1, cells) if _layout(n)[2] == cells)
    first, second, _ = _layout(entries)
    summing = np.zeros((cells, 3))
    summing[:entries, 0] = summing[-1, 2] = 1
    summing[entries:-1, 1] = np.where(first == second, 1, 2)
    return summing
