"""Which story features are numbers, and which levels of the others get an entry of `f`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nightly_bandit.config.settings import FeatureSettings
from nightly_bandit.data.categorical import Ints
from nightly_bandit.data.features import MISSING, as_levels, as_text, names_an_id
from nightly_bandit.policy.model import StoryEncoder, StoryFeatures, as_number
from nightly_bandit.training import constants

_KNOT_QUANTILES = (0.03, 0.5, 0.97)


class Match(NamedTuple):
    """A name that stories and readers both have, and the entries of each level in common."""

    name: str
    story_entry: Ints
    context_entry: Ints


def matches(stories: StoryEncoder, context_levels: Mapping[str, Mapping[str, int]]) -> list[Match]:
    found = []
    for name, story_levels in stories.levels.items():
        reader_levels = context_levels.get(name, {})
        levels = [level for level in story_levels if level in reader_levels and level != MISSING]
        if levels:
            story_entry = np.array([story_levels[level] for level in levels])
            context_entry = np.array([reader_levels[level] for level in levels])
            found.append(Match(name, story_entry, context_entry))
    return found


def entries_by_feature(stories: StoryEncoder) -> dict[str, list[int]]:
    numbers = {name: [entry for _, entry in knots] for name, knots in stories.knots.items()}
    labels = {name: list(levels.values()) for name, levels in stories.levels.items()}
    return numbers | labels


def story_feature_names(stories: Sequence[StoryFeatures], features: FeatureSettings) -> list[str]:
    names = sorted({name for story in stories for name in story})
    return [name for name in names if features.story is None or name in features.story]


def story_encoder(
    stories: Sequence[StoryFeatures],
    features: FeatureSettings,
    context_levels: Mapping[str, Mapping[str, int]],
) -> StoryEncoder:
    size = 1
    levels = {}
    knots = {}
    for name in story_feature_names(stories, features):
        values = [story.get(name) for story in stories]
        multi_valued = name in features.multi_valued
        is_label = multi_valued or name in context_levels or names_an_id(name)
        points = [] if is_label else _knots(values)
        if len(points) > 1:
            knots[name] = [(point, size + i) for i, point in enumerate(points)]
            size += len(points)
            continue
        # The readers' levels too: the first story in a language should suit that language.
        reader_levels = context_levels.get(name, {}).keys() - {MISSING}
        if kept := sorted({*_common_levels(values, multi_valued), *reader_levels}):
            levels[name] = {level: size + i for i, level in enumerate(kept)}
            size += len(kept)
    sets = tuple(name for name in levels if name in features.multi_valued)
    return StoryEncoder(size, levels, knots, multi_valued=sets)


def _common_levels(values: Sequence[object], multi_valued: bool) -> list[str]:
    stories = Counter(level for value in values for level in as_levels(value, multi_valued))
    by_stories = sorted(stories, key=lambda level: (-stories[level], level))
    if len(by_stories) <= constants.MOST_STORY_LEVELS:
        return by_stories
    return [level for level in by_stories[: constants.MOST_STORY_LEVELS] if stories[level] > 1]


def _knots(values: Sequence[object]) -> list[float]:
    """Where a numeric feature's line may bend. None, unless most of the values are numbers."""
    numbers = [number for number in map(as_number, values) if number is not None]
    given = sum(bool(as_text(value)) for value in values)
    if len(numbers) <= constants.NUMERIC_SHARE * given:
        return []
    return sorted(set(np.quantile(numbers, _KNOT_QUANTILES).tolist()))
