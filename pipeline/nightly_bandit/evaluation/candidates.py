"""Candidate lists as arrays of story numbers. A ranker may offer every visit a different one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightly_bandit.data.categorical import Categorical, Floats, Ints, batches, group_rows
from nightly_bandit.data.daylog import Listed
from nightly_bandit.data.features import NO_STORY
from nightly_bandit.data.given import without_repeats

CELLS_AT_ONCE = 100_000  # lists x places: small enough to stay in the processor's cache


def merged(parts: Sequence[Listed], number: Mapping[str, int]) -> tuple[Ints, Ints]:
    """The distinct lists, each in the ranker's order, and each visit's list.

    The lists are sorted, so their numbers do not depend on the order in which rows arrived.
    """
    lists = without_repeats(stacked([part.numbered(number) for part in parts], NO_STORY))
    starts = np.cumsum([0, *(len(part.lists) for part in parts)])
    list_of = np.concatenate([part.list_of + starts[i] for i, part in enumerate(parts)])

    columns = [Categorical(range(len(number) + 1), column - NO_STORY) for column in lists.T]
    example, same = group_rows(columns, len(lists))
    return lists[example], same[list_of]


def stacked(parts: Sequence[NDArray[Any]], blank: float) -> NDArray[Any]:
    """Tables of unequal widths, one below the other."""
    width = max(1, *(part.shape[1] for part in parts))
    return np.vstack(
        [np.pad(p, [(0, 0), (0, width - p.shape[1])], constant_values=blank) for p in parts]
    )


def places(lists: Ints, list_of: Ints, story: Ints) -> Ints:
    """Where each visit's story stands in its list; 0 if it is absent."""
    found = np.empty(len(story), np.intp)
    for part in batches(len(story), CELLS_AT_ONCE // lists.shape[1]):
        found[part] = (lists[list_of[part]] == story[part, None]).argmax(axis=1)
    return found


def bucket_chances(lists: Ints, list_of: Ints, stories: int) -> Floats:
    """How often a uniform choice at each of these visits would show each story."""
    used, visits = np.unique(list_of, return_counts=True)
    row, place = np.nonzero(lists[used] != NO_STORY)
    each = visits[row] / np.bincount(row)[row]
    return np.bincount(lists[used[row], place], each, stories).astype(float)
