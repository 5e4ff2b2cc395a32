"""What the warehouse says of one day, in the terms of `features`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightly_bandit.data.categorical import Bools, Categorical, Floats, Ints, group_rows
from nightly_bandit.data.counts import Counts
from nightly_bandit.data.features import NO_STORY, Contexts, Given, Shown

# Stands for a column of zeros, in a log that is built without it.
_ZEROS: Any = None

# The columns of a `DayLog` that count visits.
SUMS = (
    "shows",
    "finishes",
    "early",
    "late",
    "over_scale",
    "bucket_shows",
    "bucket_finishes",
    "with_candidates",
    "with_leader",
    "with_snapshot",
)


@dataclass(frozen=True, eq=False)
class DayLog:
    """A day's visits, counted by story, context, hour and the shown story's candidate features.

    Heavy readers and conflicting ids have rows of their own. A detailed log is also split by
    leader and snapshot.
    """

    day: date
    story: Categorical[str]
    contexts: Contexts
    hour: Ints
    leader: Categorical[str]  # "" where none was logged, and throughout a log without detail
    snapshot: Categorical[str]  # likewise
    shows: Ints
    finishes: Ints
    over_scale: Ints  # finishes with a progress far above 1
    bucket_shows: Ints
    bucket_finishes: Ints
    with_snapshot: Ints  # shows that logged a snapshot id
    last_shown_us: Ints  # microseconds since 1970; 0 in a log without detail
    shown: Shown = field(default_factory=dict)
    early: Ints = _ZEROS  # unrewarded shows whose only finishes are stamped before them
    late: Ints = _ZEROS  # unrewarded shows with a finish past the wait
    with_candidates: Ints = _ZEROS  # shows that logged candidates
    with_leader: Ints = _ZEROS  # shows that logged a leader
    heavy_reader: Ints = _ZEROS  # 0, or a number for each of the day's: see `limits.HEAVY_*`
    conflicting: Bools = _ZEROS  # the impression_id was logged with several stories
    bad_rows: Mapping[str, int] = field(default_factory=dict)  # of the whole day, by kind
    fingerprint: str = ""  # of the rows that it was counted from, and how; "" if that is not known

    def __post_init__(self) -> None:
        _fill_in_zeros(self)

    def __getitem__(self, rows: Bools | Ints) -> "DayLog":
        columns: dict[str, Any] = {
            name: column[rows]
            for name, column in vars(self).items()
            if isinstance(column, np.ndarray | Categorical)
        }
        for name in ("story", "leader", "snapshot"):
            columns[name] = columns[name].canonical()
        return replace(
            self,
            contexts={name: column[rows] for name, column in self.contexts.items()},
            shown={name: column[rows] for name, column in self.shown.items()},
            fingerprint="",
            **columns,
        )

    def summed(self) -> "DayLog":
        """Each distinct row once, in the order of `counts`, and in little memory."""
        story = self.story.canonical()
        contexts = {name: column.canonical() for name, column in self.contexts.items()}
        shown = {name: column.canonical() for name, column in self.shown.items()}
        leader = self.leader.canonical()
        snapshot = self.snapshot.canonical()
        numbers: list[NDArray[Any]] = [self.hour, self.heavy_reader, self.conflicting]
        apart = [Categorical(range(int(each.max(initial=0)) + 1), each) for each in numbers]
        example, group = group_rows(
            [story, *contexts.values(), *shown.values(), *apart, leader, snapshot], len(story)
        )

        def gathered(column: NDArray[Any], by: np.ufunc) -> NDArray[Any]:
            result = np.zeros(len(example), column.dtype)  # takes no memory until it is written
            if column.any():
                by.at(result, group, column)
            return result

        sums: dict[str, Any] = {name: gathered(getattr(self, name), np.add) for name in SUMS}
        return replace(
            self,
            story=story[example],
            contexts={name: column[example] for name, column in contexts.items()},
            shown={name: column[example] for name, column in shown.items()},
            hour=self.hour[example],
            heavy_reader=gathered(self.heavy_reader, np.maximum),
            conflicting=gathered(self.conflicting, np.maximum),
            leader=leader[example],
            snapshot=snapshot[example],
            last_shown_us=gathered(self.last_shown_us, np.maximum),
            **sums,
        )

    def without_detail(self) -> "DayLog":
        blank = Categorical([""], np.zeros(len(self.story), np.int8))
        never = np.zeros(len(self.story), np.int64)
        return replace(self, leader=blank, snapshot=blank, last_shown_us=never).summed()

    @cached_property
    def counts(self) -> Counts:
        return Counts.tally(
            self.day, self.story, self.contexts, self.shows, self.finishes, self.shown
        )


@dataclass(frozen=True)
class Listed:
    """The candidates of a batch of visits, as they were logged."""

    stories: Sequence[str]
    lists: Ints  # [lists, places]: indexes `stories`; NO_STORY for a blank and for padding
    list_of: Ints  # [visits]

    def at(self, visit: int) -> tuple[str, ...]:
        """One visit's candidates, each once."""
        listed = self.lists[self.list_of[visit]].tolist()
        return tuple(dict.fromkeys(self.stories[each] for each in listed if each != NO_STORY))

    def numbered(self, number: Mapping[str, int]) -> Ints:
        return np.array([*map(number.get, self.stories), NO_STORY], np.int32)[self.lists]


@dataclass(frozen=True)
class Visits:
    """A batch of single visits. A column that is absent, or was not asked for, is empty or NaN."""

    story: Categorical[str]
    contexts: Contexts
    shown_us: Ints
    reward: Ints
    random_bucket: Bools
    candidates: Listed
    propensity: Floats
    leader: Categorical[str]
    snapshot: Categorical[str]
    variant: Categorical[str]
    reader: Categorical[str]
    hour: Ints = _ZEROS
    heavy_reader: Ints = _ZEROS  # as in the day's `DayLog`
    conflicting: Bools = _ZEROS
    shown: Shown = field(default_factory=dict)  # numbers as logged; rank is the place in the list
    given: Given = field(default_factory=dict)  # in the places of each visit's `candidates`

    def __post_init__(self) -> None:
        _fill_in_zeros(self)


def _fill_in_zeros(rows: DayLog | Visits) -> None:
    for name, column in vars(rows).items():
        if column is _ZEROS:
            zeros = np.zeros(len(rows.story), bool if name == "conflicting" else int)
            object.__setattr__(rows, name, zeros)
