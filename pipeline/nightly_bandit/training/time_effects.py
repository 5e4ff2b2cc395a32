"""How log-odds move with time: the day's lift, a story's age, and each story's own drift."""

import numpy as np

from nightly_bandit.data.categorical import Bools, Floats, Ints
from nightly_bandit.training import constants
from nightly_bandit.training.components import Component, Effect, centred
from nightly_bandit.training.design import Factor
from nightly_bandit.training.table import Table

_SINGLE_DAYS = 14  # further back, each step of a story's drift spans half as long again


def day_lift(table: Table, era_days: int) -> Effect:
    """A weekend lifts every story, and is to the credit of none. The lifts are not served.

    Days before the last `era_days` also have a lift in common.
    """
    is_earlier = np.arange(table.span) >= era_days
    each_day = centred(np.eye(table.span), table.day_shows * ~is_earlier)
    components = [Component.guessed("day", each_day, constants.DAY_SD)]
    if is_earlier.any():
        together = np.outer(is_earlier, is_earlier).astype(float)
        components.append(Component.fixed("earlier days", together, constants.ERA_SD**2))
    return Effect(Factor(table.days_ago, np.eye(table.span)), components)


def young_components(name: str) -> list[Component]:
    """For weights that apply up to each of the young ages, a variance each."""
    return [
        Component.doubted(f"{name} to day {age}", np.diag(alone), constants.YOUNG_SD)
        for age, alone in zip(constants.YOUNG_DAYS, np.eye(len(constants.YOUNG_DAYS)), strict=True)
    ]


class Age:
    """An effect of the days since a story's first show, common to all stories.

    It is a line, plus a weight for being at most each of the young ages. The age of a story that
    was already shown on the window's first day is unknown: it gets the line alone, and is marked as
    older in `f`.
    """

    def __init__(self, table: Table) -> None:
        self.first_shown = table.first_shown  # in days ago
        self.is_older: Bools = table.first_shown == table.span - 1
        self.young_tomorrow = _young(self.first_shown + 1, self.is_older)  # [stories, young ages]

        day_one = (table.first_shown + table.span * self.is_older).astype(np.int16)
        codes = day_one[table.story.codes] - table.days_ago
        age = np.tile(np.arange(table.span), 2)  # of each code; the second half are older
        self.young_basis = _young(age, np.repeat([False, True], table.span))
        basis = np.column_stack([self.young_basis, age / 7])

        components = young_components("age")
        for component in components:
            component.shape = np.pad(component.shape, (0, 1))
        line = np.diag(np.eye(basis.shape[1])[-1])
        components.append(Component.guessed("age", line, constants.AGE_SD))
        self.effect = Effect(Factor(codes, basis), components)

    def tomorrow(self, weights: Floats) -> Floats:
        """[stories]"""
        return np.column_stack([self.young_tomorrow, (self.first_shown + 1) / 7]) @ weights

    def of_new_story(self, weights: Floats) -> float:
        return float(weights[:-1].sum())


def _young(age: Ints, is_older: Bools) -> Floats:
    return np.where(is_older[:, None], 0.0, age[:, None] <= constants.YOUNG_DAYS)


class Drift:
    """A unit's own level on past days, as steps back from tomorrow's.

    The level `t` days ago is the intercept plus every step that starts at most `t` days ago. So the
    intercept is the forecast for tomorrow, and its variance includes what may change by then.
    The steps are the sum of a trend, a random walk, and the differences of independent good and bad
    days: a local linear trend model.
    """

    def __init__(self, table: Table) -> None:
        starts = list(range(min(table.span, _SINGLE_DAYS + 1)))
        while (further := starts[-1] * 3 // 2) < table.span and len(starts) > _SINGLE_DAYS:
            starts.append(further)
        self.starts = np.array(starts)  # in days ago
        basis = (np.arange(table.span)[:, None] >= self.starts).astype(float)
        days = np.diff(self.starts, prepend=-1)  # that each step spans
        difference = np.eye(len(starts)) - np.eye(len(starts), k=-1)
        components = [
            Component.guessed("age", np.outer(days, days) / 7**2, constants.AGE_SD),
            Component.guessed("drift", np.diag(days).astype(float), constants.DRIFT_SD),
            Component.guessed("day", difference @ difference.T, constants.DRIFT_SD),
        ]
        self.effect = Effect(Factor(table.days_ago, basis), components)

    def has_shows_either_side(self, daily_shows: Floats) -> Bools:
        """[units, steps], from each unit's shows as [days, units]."""
        before = daily_shows.T @ self.effect.factor.basis
        after = daily_shows.T @ (1 - self.effect.factor.basis)
        either_side: Bools = (before > 0) & (after > 0)
        return either_side
