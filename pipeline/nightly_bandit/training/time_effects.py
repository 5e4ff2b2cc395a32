"""How log-odds move with time: the day's lift, a story's age, and each story's own drift."""

import numpy as np

from nightly_bandit.data.categorical import Bools, Floats, Ints
from nightly_bandit.training import constants
from nightly_bandit.training.components import Component, Effect, centred
from nightly_bandit.training.design import Factor
from nightly_bandit.training.table import Table

_WEEK = 7  # days; `AGE_SD` is for one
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

        # A row's code is its story's age, plus the window's span if that story is older.
        day_one = (table.first_shown + table.span * self.is_older).astype(np.int16)
        codes = day_one[table.story.codes] - table.days_ago
        age = np.tile(np.arange(table.span), 2)  # of each code
        self.young_basis = _young(age, np.repeat([False, True], table.span))
        basis = np.column_stack([self.young_basis, age / _WEEK])

        components = young_components("age")
        for component in components:
            component.shape = np.pad(component.shape, (0, 1))
        line = np.diag(np.eye(basis.shape[1])[-1])
        components.append(Component.guessed("age", line, constants.AGE_SD))
        self.effect = Effect(Factor(codes, basis), components)

    def tomorrow(self, weights: Floats) -> Floats:
        """[stories]"""
        weeks = (self.first_shown + 1) / _WEEK
        return np.column_stack([self.young_tomorrow, weeks]) @ weights

    def of_new_story(self, weights: Floats) -> float:
        """It is of every young age, and the line is at 0."""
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
        self.starts = _step_starts(table.span)
        basis = (np.arange(table.span)[:, None] >= self.starts).astype(float)
        days = np.diff(self.starts, prepend=-1)  # that each step spans
        difference = np.eye(len(days)) - np.eye(len(days), k=-1)
        components = [
            Component.guessed("age", np.outer(days, days) / _WEEK**2, constants.AGE_SD),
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


def _step_starts(span: int) -> Ints:
    """In days ago."""
    starts = []
    start = 0
    while start < span:
        starts.append(start)
        start = start + 1 if start < _SINGLE_DAYS else start * 3 // 2
    return np.array(starts)
