"""Score: the mean and width of each candidate in a context.

For a story with weights `w` and covariance `C`, in a context `x`, with candidate features `v`:

    score    = x' w     + offset          + sum of effect(v)
    variance = x' C x   + offset_variance + sum of variance(v) + unseen

These are LinUCB's estimate and its squared width (Li, Chu, Langford and Schapire, 2010). `x` holds
only zeros and ones, so it is given as its `entries` that are 1, and both products are sums.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Categorical, Floats, Ints, batches, group_rows
from nightly_bandit.data.features import NO_STORY, RANK, Contexts, Given, Shown
from nightly_bandit.policy.arrays import (
    PerVisit,
    at_pairs,
    for_each_candidate,
    interpolate,
    sum_at,
    take,
)
from nightly_bandit.policy.model import Model, StoryFeatures
from nightly_bandit.policy.tables import Axis, CurveTable, Slots, StoryTable, curve_table

# Sizes of a batch's temporary arrays that stay in the processor's cache.
_GATHERED_AT_ONCE = 1 << 17
_SCORED_AT_ONCE = 1 << 14

Positions = Floats | Sequence[Floats]  # each candidate's, along each candidate feature's curve


class Estimate(NamedTuple):
    score: Floats  # the log-odds of a finish under `hybrid`, and its rate under `disjoint`
    variance: Floats


class Scores(NamedTuple):
    """Arrays with one entry for each candidate. Padding has a mean of minus infinity."""

    mean: Floats  # the expected finish rate
    width: Floats  # its standard error
    on_trial: Floats  # how many trial shares it is owed


def story_terms(stories: StoryTable, slots: Ints, entries: Ints, unseen: PerVisit) -> Estimate:
    """What each story earns from this reader. `unseen` is the variance of levels with no entry."""
    x_w = sum_at(stories.weights, take(stories.weights_row, slots), entries)
    cells = at_pairs(stories.cell, entries)
    x_c_x = sum_at(stories.covariance, take(stories.covariance_row, slots), cells)
    return Estimate(
        x_w + take(stories.offset, slots),
        x_c_x + take(stories.offset_variance, slots) + for_each_candidate(unseen),
    )


def candidate_term(curves: CurveTable, feature: int, position: Floats) -> Estimate:
    effect, variance = interpolate(
        position, curves.knots[feature], curves.heights[feature], curves.missing[feature]
    )
    return Estimate(effect, variance)


def with_candidate_terms(estimate: Estimate, curves: CurveTable, positions: Positions) -> Estimate:
    for feature in range(len(positions)):
        term = candidate_term(curves, feature, positions[feature])
        estimate = Estimate(estimate.score + term.score, estimate.variance + term.variance)
    return estimate


def averaged_over_doubt(estimate: Estimate) -> Estimate:
    """The log-odds of the expected rate, approximately, when the log-odds are normal.

    A low rate has more room above it than below, so doubt draws the expected rate toward a half.
    """
    score, variance = estimate
    return Estimate(
        score - variance / 2 * np.tanh(2 * score / (variance + 4)),
        variance * 4 / (variance + 4),
    )


def as_rates(estimate: Estimate, on_trial: Floats, log_odds: bool, averaged: bool) -> Scores:
    score, variance = averaged_over_doubt(estimate) if averaged else estimate
    deviation = np.sqrt(np.abs(variance))  # a variance of 0 may round to just below it
    if not log_odds:
        return Scores(score, deviation, on_trial)
    mean = 1 / (1 + np.exp(-score))
    return Scores(mean, mean * (1 - mean) * deviation, on_trial)  # the logistic curve's slope


class Scorer:
    """Scores batches of visits with one model."""

    def __init__(self, model: Model, stories: Mapping[str, StoryFeatures]) -> None:
        """`stories` describes those that may be offered; any other new one has no features."""
        self.model = model
        self.encoder = model.encoder
        self.slots = Slots(model, stories)
        self.axes = {name: Axis(curve) for name, curve in model.curves.items()}
        self.curves = curve_table(list(model.curves.values()))

    def score_visits(
        self, contexts: Contexts, stories: Sequence[str], offered: Ints, given: Given | None = None
    ) -> Scores:
        """[visits, places]. `offered[visit]` indexes `stories`, in the ranker's order.

        A place that holds `NO_STORY` takes no rank. A feature not in `given` has no value.
        """
        offered = np.asfortranarray(offered)
        is_story = offered != NO_STORY
        values = dict(given or {})
        if RANK in self.axes:
            values[RANK] = is_story.cumsum(axis=1, dtype=float)
        positions = [
            axis.positions(values[name])
            if name in values
            else np.broadcast_to(np.nan, offered.shape)
            for name, axis in self.axes.items()
        ]
        scores = self._score(contexts, stories, offered, positions)
        if not is_story.all():
            scores.mean[~is_story] = -np.inf
        return scores

    def score_shown(self, contexts: Contexts, story: Categorical[str], shown: Shown) -> Scores:
        """One score for each row of counts. A feature not in `shown` has no value."""
        positions = [
            axis.positions(shown[name].values)[shown[name].codes, None]
            if name in shown
            else np.full((len(story), 1), np.nan)
            for name, axis in self.axes.items()
        ]
        scores = self._score(contexts, story.values, story.codes[:, None], positions)
        return Scores(*(each[:, 0] for each in scores))

    def _score(
        self, contexts: Contexts, stories: Sequence[str], offered: Ints, positions: Sequence[Floats]
    ) -> Scores:
        features = self.encoder.columns
        example, context = group_rows([contexts[name] for name in features], len(offered))
        distinct = {name: contexts[name][example] for name in features}
        entries, unseen = self.encoder.encode(distinct, len(example))
        slots = np.array(self.slots.of([*stories, ""]))  # the last is for NO_STORY
        table = self.slots.table

        if len(example) * len(slots) < offered.size:  # contexts repeat: take each pair once
            every_story = np.broadcast_to(slots, (len(example), len(slots)))
            grid = _batched_story_terms(table, every_story, entries, unseen)
            pair = offered % np.intp(len(slots)) * len(example) + context[:, None]
            estimate = Estimate(*(take(each.ravel("F"), pair) for each in grid))
        else:
            offered_slots = take(slots, offered)
            estimate = _batched_story_terms(table, offered_slots, entries[context], unseen[context])

        mean, width = (np.empty(offered.shape, order="F") for _ in range(2))
        on_trial = take(table.on_trial[slots], offered)
        for part in batches(len(offered), _SCORED_AT_ONCE // max(offered.shape[1], 1)):
            whole = with_candidate_terms(
                Estimate(estimate.score[part], estimate.variance[part]),
                self.curves,
                [position[part] for position in positions],
            )
            rates = as_rates(whole, on_trial[part], self.model.is_hybrid, self.model.averaged)
            mean[part], width[part] = rates.mean, rates.width
        return Scores(mean, width, on_trial)


def visits_at_once(candidates: int, entries: int) -> int:
    """How many visits `story_terms` should be given in one call."""
    return 2 * _GATHERED_AT_ONCE // max(candidates * entries * (entries + 1), 1)


def _batched_story_terms(table: StoryTable, slots: Ints, entries: Ints, unseen: Floats) -> Estimate:
    score, variance = (np.empty(slots.shape, order="F") for _ in range(2))
    for part in batches(len(slots), visits_at_once(slots.shape[1], entries.shape[1])):
        score[part], variance[part] = story_terms(table, slots[part], entries[part], unseen[part])
    return Estimate(score, variance)
