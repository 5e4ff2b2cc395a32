"""The guard for logs that name neither the leader nor the candidates.

A story is taken to be on offer if it was shown that day to readers with each of the visit's feature
values. A personal ranker offers each reader fewer stories than that, so the share that follows is
too high, and proves only that a day is under the cap. To be surely over it, a day must also do what
exploration does and a ranker does not: seek out what has not been tested.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from nightly_bandit.data.categorical import Bools, Categorical, Floats, batches, group_rows
from nightly_bandit.data.counts import Counts
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.data.features import HOUR, Levels
from nightly_bandit.night.guard.leaders import CELLS_AT_ONCE, Allowed, Judged, is_behind, rows_of
from nightly_bandit.policy.score import Scorer

# Chosen on the simulated worlds of docs/guard.md, between what rankers and textbook LinUCB give.
_UNTESTED = 0.1  # of the earlier shows that today's share of the slot would have come to
_ENOUGH_SHOWS = 10  # expected; with fewer, having had none is chance
_SHUNNED = 0.8  # of the overlap that indifference gives; rankers gave over 0.9
_FAVOURED = 0.7  # a ratio of geometric means; LinUCB gave under 0.6, rankers mostly over 0.9
_CLEARLY_FAVOURED = 3.5  # standard errors; LinUCB gave over 4, and rankers under 3
_CLEARLY_SHUNNED = 2.0  # likewise; LinUCB gave over 2.5, and a ranker 1.4
_ENOUGH_VISITS = 200  # for an overlap to mean anything
_NEARLY_ALL = 0.8
_ALL = 0.95  # but for a random bucket

_MOST_SCORES = 4_000_000  # rows x stories; a larger day is sampled
_LEAST_SAMPLE = 2000  # visits: a standard error of about one point


@dataclass(frozen=True)
class Inferred:
    judged: Judged
    surely_over_cap: bool


class _Feature:
    """Shows of each story at each of today's levels of one feature, as [levels, stories]."""

    def __init__(
        self, name: str, today: Counts, earlier: Sequence[Counts], stories: Mapping[str, int]
    ) -> None:
        self.name = name
        self._stories = stories
        levels = {level for value in today.contexts[name].values for level in value}
        self._levels = {level: index for index, level in enumerate(sorted(levels))}
        days = [self._table(day) for day in earlier]
        self.today = self._table(today)
        self.yesterday = days[-1]
        self.earlier = sum(days[1:], days[0])

    def indicators(self, column: Categorical[Levels]) -> sparse.csr_array:
        """[rows, levels]"""
        pairs = [
            (value, self._levels[level])
            for value, levels in enumerate(column.values)
            for level in levels
            if level in self._levels
        ]
        cells = np.array(pairs, np.intp).reshape(-1, 2).T
        shape = (len(column.values), len(self._levels))
        return sparse.csr_array((np.ones(len(pairs)), tuple(cells)), shape)[column.codes]

    def shuns_where_tested(self) -> bool:
        """Whether stories are kept from the levels at which they were shown before.

        With `p[l, s]` the part of story `s`'s earlier shows that fell at level `l`, the overlap is
        `sum(today * p)`. Spreading each story's shows over the levels as traffic is spread gives
        the overlap of indifference. Suiting stories to readers raises it.
        """
        before = self.earlier.sum(axis=0)
        p = self.earlier @ sparse.diags_array(1 / np.maximum(before, 1))
        by_story = self.today.sum(axis=0)
        traffic = self.today.sum(axis=1) / self.today.sum()
        overlap = self.today * p
        indifferent = sparse.diags_array(traffic) @ p @ sparse.diags_array(by_story)
        # A ranker deals out a story to all of a level's readers at once, so a cell is one draw.
        shortfall = indifferent - overlap
        return bool(
            by_story[before > 0].sum() >= max(_ENOUGH_VISITS, by_story.sum() / 10)
            and overlap.sum() < _SHUNNED * indifferent.sum()
            and shortfall.sum() > _CLEARLY_SHUNNED * np.sqrt(shortfall.power(2).sum())
        )

    def favours_the_less_tested(self) -> bool:
        """Whether, of the stories shown today, those with fewer earlier shows got more visits.

        Chance is what dealing today's shares out among those stories at random would give.
        """
        today = self.today.sum(axis=0)
        log_shows = np.log1p(self.earlier.sum(axis=0))[today > 0]
        above_even = today[today > 0] / today.sum() - 1 / len(log_shows)
        gap = above_even @ log_shows
        by_chance = log_shows.std() * np.linalg.norm(above_even)
        return bool(np.exp(gap) < _FAVOURED and gap < -_CLEARLY_FAVOURED * by_chance)

    def turns_to_new_stories(self) -> bool:
        """Whether nearly all of today went to untested stories, as little of yesterday did."""
        share = _untested_share(self.today, self.earlier)
        before = self.earlier - self.yesterday
        if not before.sum():  # nothing tells how often the ranker changes its picks
            return share > _ALL
        return share > _NEARLY_ALL and _untested_share(self.yesterday, before) < 1 - _NEARLY_ALL

    def _table(self, day: Counts) -> sparse.csr_array:
        column = day.contexts[self.name]
        cells = (column.codes, day.story.apply(self._stories.__getitem__))
        by_value = sparse.csr_array((day.shows, cells), (len(column.values), len(self._stories)))
        every_value = Categorical(column.values, np.arange(len(column.values)))
        return (self.indicators(every_value).T @ by_value).tocsr()


def infer(
    log: DayLog, earlier: Sequence[Counts], scorer: Scorer, allowed: Allowed, cap: float
) -> Inferred:
    today, *earlier = (_with_everyone(day) for day in (log.counts, *earlier))
    stories = sorted({story for day in (today, *earlier) for story in day.story.values})
    number = {story: index for index, story in enumerate(stories)}
    features = [_Feature(name, today, earlier, number) for name in today.contexts]
    of_readers = [each for each in features if each.name != HOUR]
    visits = _sample(today, max(_LEAST_SAMPLE, _MOST_SCORES // len(stories)))

    untested = np.zeros(len(visits.story), bool)
    shown = visits.story.apply(number.__getitem__)
    for each in of_readers:
        by_story = _untested(each.today, each.earlier).T.tocsr()
        at_level = each.indicators(visits.contexts[each.name]) * by_story[shown]
        untested |= at_level.sum(axis=1) > 0
    shuns = any(each.shuns_where_tested() for each in features)
    # Exploration can keep the leader off the screen all day, so then yesterday's stories count as
    # on offer too. On an ordinary day they must not: the ranker has dropped some.
    hidden = shuns or (not log.bucket_shows.any() and _share(untested, visits) > _NEARLY_ALL)
    offers = [(each, each.today + each.yesterday if hidden else each.today) for each in of_readers]

    contexts = {name: visits.contexts[name] for name in log.contexts}
    highest = _highest_on_offer(visits, offers, stories, scorer, allowed)
    explored = is_behind(scorer.score_shown(contexts, visits.story, {}).mean, highest)
    # A ranker that reshuffles its picks also shows untested stories, but not by preference.
    everyone = features[-1]
    by_preference = everyone.turns_to_new_stories() or everyone.favours_the_less_tested()
    seeks_the_untested = shuns or (by_preference and _share(explored & untested, visits) > cap)
    return Inferred(
        Judged(visits.story, contexts, visits.shows, visits.finishes, explored),
        surely_over_cap=_share(explored, visits) > cap and seeks_the_untested,
    )


def _untested(day: sparse.csr_array, earlier: sparse.csr_array) -> sparse.csr_array:
    """Where a story takes far more of the slot that day than it has ever had."""
    scale = earlier.sum(axis=1) / np.maximum(day.sum(axis=1), 1)
    expected = sparse.diags_array(scale) @ day
    return (expected * _UNTESTED > earlier) * (expected >= _ENOUGH_SHOWS)


def _untested_share(day: sparse.csr_array, earlier: sparse.csr_array) -> float:
    return float((day * _untested(day, earlier)).sum() / day.sum())


def _highest_on_offer(
    visits: Counts,
    offers: list[tuple[_Feature, sparse.csr_array]],
    stories: Sequence[str],
    scorer: Scorer,
    allowed: Allowed,
) -> Floats:
    example, context = group_rows(visits.contexts.values(), len(visits.story))
    eligible = np.array([allowed(story) for story in stories])
    highest = np.full(len(example), -np.inf)
    for part in batches(len(example), 1 + CELLS_AT_ONCE // len(stories)):
        contexts = rows_of(visits.contexts, example[part])
        on_offer = np.tile(eligible, (len(example[part]), 1))
        for feature, shows in offers:
            levels = feature.indicators(contexts[feature.name])
            on_offer &= (levels @ (shows > 0)).toarray() == levels.sum(axis=1)[:, None]
        row, story = on_offer.nonzero()
        mean = scorer.score_shown(rows_of(contexts, row), Categorical(stories, story), {}).mean
        np.maximum.at(highest[part], row, mean)
    return highest[context]


def _with_everyone(day: Counts) -> Counts:
    """A feature that all readers share, so that a log with no features has one."""
    everyone: Categorical[Levels] = Categorical([("",)], np.zeros(len(day.story), np.int32))
    return replace(day, contexts={**day.contexts, "": everyone})


def _sample(day: Counts, most: int) -> Counts:
    """Evenly spaced visits, weighted to stand for the whole day."""
    if len(day.story) <= most:
        return day
    step = day.shows.sum() / most
    picked = np.searchsorted(day.shows.cumsum(), (np.arange(most) + 0.5) * step)
    rows, times = np.unique(picked, return_counts=True)
    shows = times * step
    finishes = shows * day.finishes[rows] / day.shows[rows]
    return Counts(day.day, day.story[rows], rows_of(day.contexts, rows), shows, finishes)


def _share(rows: Bools, day: Counts) -> float:
    return float(day.shows[rows].sum() / day.shows.sum())
