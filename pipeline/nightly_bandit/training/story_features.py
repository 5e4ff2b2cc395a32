"""Which story features are numbers, and which levels of the others get an entry of `f`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nightly_bandit.config.settings import FeatureSettings
from nightly_bandit.data.categorical import Ints
from nightly_bandit.data.features import MISSING, as_levels, as_text, names_an_id
from nightly_bandit.policy.model import StoryEncoder, StoryFeatures, as_number
from nightly_bandit.training.constants import MOST_STORY_LEVELS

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
        if not is_label and len(points := _knots(values)) > 1:
            knots[name] = [(point, size + i) for i, point in enumerate(points)]
            size += len(points)
            continue
        seen = Counter(level for value in values for level in as_levels(value, multi_valued))
        common = sorted(seen, key=lambda level: (-seen[level], level))
        if len(common) > MOST_STORY_LEVELS:
            common = [level for level in common[:MOST_STORY_LEVELS] if seen[level] > 1]
        # The readers' levels too: the first story in a language should suit that language.
        kept = sorted({*common, *(context_levels.get(name, {}).keys() - {MISSING})})
        if kept:
            levels[name] = {level: size + i for i, level in enumerate(kept)}
            size += len(kept)
    return StoryEncoder(size, levels, knots, tuple(n for n in levels if n in features.multi_valued))


def _knots(values: Sequence[object]) -> list[float]:
    """Where a numeric feature's line may bend. None, unless most of the values are numbers."""
    numbers = [number for number in map(as_number, values) if number is not None]
    if len(numbers) <= 0.8 * sum(bool(as_text(value)) for value in values):
        return []
    return sorted(set(np.quantile(numbers, _KNOT_QUANTILES).tolist()))
