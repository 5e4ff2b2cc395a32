"""A day's visits: what each could have shown, and the chance of what it did show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np

from nightly_bandit import limits
from nightly_bandit.categorical import Bools, Categorical, Floats, Ints, group_rows
from nightly_bandit.errors import SettingsError
from nightly_bandit.features import Contexts
from nightly_bandit.job import Job
from nightly_bandit.serving.chooser import pad_candidates
from nightly_bandit.serving.score import NO_STORY

_CELLS_AT_ONCE = 200_000  # situations x candidates
_OVERDUE_SHOWS = 7  # a story that is owed this many gets none by chance once in a thousand times


@dataclass(frozen=True)
class Situations:
    """Distinct pairs of a context and a candidate list, and the visits that met them."""

    contexts: Contexts
    offered: Ints  # [situations, candidates]
    visits: Ints  # rows of the day
    situation: Ints  # [visits]
    place: Ints  # [visits]: of the shown story in `offered`


@dataclass(frozen=True)
class LoggedDay:
    day: date
    story: Categorical[str]  # its values are all the day's stories, sorted; the rest index them
    contexts: Contexts
    lists: Ints  # [lists, candidates], padded with NO_STORY
    list_of: Ints
    first: Ints  # the ranker's first candidate, or NO_STORY
    leader: Ints  # or NO_STORY
    shown_us: Ints
    reward: Ints
    in_bucket: Bools
    propensity: Floats  # NaN where it is not valid

    @cached_property
    def choices(self) -> Ints:
        choices: Ints = (self.lists != NO_STORY).sum(axis=1)[self.list_of]
        return choices

    def situations(self, visits: Ints) -> Iterator[Situations]:
        """These visits, in parts that are small enough to plan at once."""
        columns = [column[visits] for column in self.contexts.values()]
        lists = Categorical(range(len(self.lists)), self.list_of[visits])
        example, group = group_rows([lists, *columns], len(visits))
        order, step = np.argsort(group, kind="stable"), 1 + _CELLS_AT_ONCE // self.lists.shape[1]
        starts = range(0, len(example), step)
        parts = np.split(order, np.searchsorted(group[order], starts[1:]))
        for start, part in zip(starts, parts, strict=False):
            rows, situation = visits[example[start : start + step]], group[part] - start
            offered = self.lists[self.list_of[rows]]
            yield Situations(
                {name: column[rows] for name, column in self.contexts.items()},
                offered,
                visits[part],
                situation,
                _places(offered, situation, self.story.codes[visits[part]]),
            )


class DayReader:
    """Reads the days of one evaluation, oldest first, and keeps count of what it left out."""

    def __init__(self, job: Job, days: Sequence[date]) -> None:
        self.job, self.days = job, days
        self.left_out: Counter[str] = Counter()
        self.withheld: set[str] = set()  # listed as candidates, on days when none could be shown
        self.days_without_candidates: list[date] = []
        self._owed: dict[str, float] = {}  # bucket shows due to a story since it was last shown

    def read(self, day: date) -> LoggedDay:
        batches: list[dict[str, Any]] = []
        padded, firsts = [], []
        for batch in self.job.warehouse.visits(day, ["candidates", "propensity", "leader_id"]):
            # Only numbers are kept: where every list differs, their text would fill the memory.
            padded.append(Categorical(*pad_candidates(batch.candidates.values)))
            firsts.append(batch.candidates.map(lambda listed: listed[0] if listed else ""))
            batches.append(vars(batch) | {"candidates": batch.candidates.codes})

        def joined(name: str) -> np.ndarray:
            return np.concatenate([batch[name] for batch in batches])

        shown = Categorical.concat([batch["story"] for batch in batches])
        in_bucket, propensity = joined("random_bucket"), joined("propensity")
        propensity[~((propensity > 0) & (propensity <= 1))] = np.nan
        starts = np.cumsum([0, *map(len, padded)])
        list_of = np.concatenate([b["candidates"] + starts[i] for i, b in enumerate(batches)])
        if not any(part.values for part in padded):
            self.days_without_candidates.append(day)
            on_offer = self._on_offer(shown, in_bucket, propensity)
            padded, list_of = [Categorical(*pad_candidates([on_offer]))], np.zeros_like(list_of)

        stories = sorted({*shown.values, *(story for part in padded for story in part.values)})
        number = dict(zip(stories, range(len(stories)), strict=True))
        lists, same = _merged(padded, number)
        list_of, story = same[list_of], shown.apply(number.__getitem__)
        listed = lists[list_of, _places(lists, list_of, story)] == story
        has_list = (lists != NO_STORY).any(axis=1)[list_of]
        self.left_out["with no candidates"] += int((~has_list).sum())
        self.left_out["whose story is not among the candidates"] += int((has_list & ~listed).sum())
        withheld = self._withheld(stories, story, lists, list_of[in_bucket & listed])

        def numbered(parts: list[Categorical[str]]) -> Ints:
            codes = Categorical.concat(parts).apply(lambda each: number.get(each, NO_STORY))
            return np.where(withheld[codes], NO_STORY, codes).compress(listed)

        return LoggedDay(
            day,
            Categorical(stories, story[listed]),
            {
                name: Categorical.concat([batch["contexts"][name] for batch in batches])[listed]
                for name in batches[0]["contexts"]
            },
            np.where(withheld[lists], NO_STORY, lists),
            list_of[listed],
            numbered(firsts),
            numbered([batch["leader"] for batch in batches]),
            joined("shown_us")[listed],
            joined("reward")[listed],
            in_bucket[listed],
            propensity[listed],
        )

    def _withheld(self, stories: list[str], shown: Ints, lists: Ints, in_bucket: Ints) -> Bools:
        """Which candidates were not approved that day: the bucket would have shown them by now.

        Without a bucket there is no telling them from those that the policy never favoured.
        """
        chances = bucket_chances(lists, in_bucket, len(stories))
        owed = chances + [self._owed.get(story, 0) for story in stories]
        owed[shown] = 0
        self._owed |= dict(zip(stories, owed.tolist(), strict=True))
        withheld = (owed >= _OVERDUE_SHOWS) & (chances > 0)
        if chances[withheld].sum() > chances.sum() / 2:  # likelier, the bucket is broken
            withheld[:] = False
        self.withheld.update(stories[each] for each in np.flatnonzero(withheld))
        return withheld

    def _on_offer(self, shown: Categorical[str], in_bucket: Bools, propensity: Floats) -> list[str]:
        """The day's stories, and the other days' too if chance may have kept those from a show."""
        logged = propensity[propensity > 0]
        least = len(logged) * logged.min(initial=1)
        stories = set(shown.values)
        if max(least, in_bucket.sum() / len(stories)) < _OVERDUE_SHOWS:
            stories |= self._ever_shown
        if len(stories) > limits.CANDIDATES:
            raise SettingsError(
                f"The logs have no candidates and over {limits.CANDIDATES:,} stories, which is the "
                "limit. Log `candidates`."
            )
        return list(stories)

    @cached_property
    def _ever_shown(self) -> set[str]:
        self.job.read(self.days)
        logs = (self.job.logs[day] for day in self.days if day in self.job.logs)
        return {story for log in logs for story in log.story.values}


def bucket_chances(lists: Ints, list_of: Ints, stories: int) -> Floats:
    """How often a uniform choice at each of these visits would show each story."""
    visits, listed = np.bincount(list_of, minlength=len(lists)), lists != NO_STORY
    each = visits / np.maximum(listed.sum(axis=1), 1)
    rows, places = np.nonzero(listed & (visits > 0)[:, None])
    return np.bincount(lists[rows, places], each[rows], stories).astype(float)


def _merged(parts: list[Categorical[str]], number: dict[str, int]) -> tuple[Ints, Ints]:
    """The distinct lists of all batches under one numbering, and which of them each list is."""
    width = max(part.codes.shape[1] for part in parts)
    lists = np.concatenate(
        [
            np.pad(
                np.array([*map(number.get, part.values), NO_STORY], np.int32)[part.codes],
                [(0, 0), (0, width - part.codes.shape[1])],
                constant_values=NO_STORY,
            )
            for part in parts
        ]
    )
    _, example, same = np.unique(lists.view(f"V{4 * width}")[:, 0], True, True)
    return lists[example], same


def _places(lists: Ints, list_of: Ints, story: Ints) -> Ints:
    """Where each visit's story stands in its list; 0 if it is absent."""
    places, step = np.empty(len(story), np.intp), 1 + _CELLS_AT_ONCE // lists.shape[1]
    for start in range(0, len(story), step):
        part = slice(start, start + step)
        places[part] = (lists[list_of[part]] == story[part, None]).argmax(axis=1)
    return places
