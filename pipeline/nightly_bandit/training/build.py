"""From a window's counts to a snapshot whose id depends only on those inputs."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from numpy.linalg import LinAlgError

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.counts import Counts
from nightly_bandit.policy.model import StoryFeatures
from nightly_bandit.store.snapshot_format import FORMAT, Snapshot, UnusableModel
from nightly_bandit.training import FIT_VERSION, fit


def build_snapshot(
    day: date, days: Sequence[Counts], stories: Mapping[str, StoryFeatures], settings: Settings
) -> Snapshot:
    shown = {story for counts in days for story in counts.story.values}
    stories = {story: stories[story] for story in sorted(shown & stories.keys())}
    recorded = _recorded_settings(settings)
    window = _window(day, days, settings)
    # Never the fitted numbers: their last bits differ from one processor to another.
    inputs = json.dumps([FORMAT, FIT_VERSION, recorded, window, stories], sort_keys=True)
    digest = hashlib.sha256(inputs.encode()).hexdigest()
    snapshot_id = f"{day:%Y%m%d}-{digest[:16]}"
    try:
        model = fit(days, stories, settings)
    except LinAlgError as error:
        raise UnusableModel(day, error) from None
    return Snapshot(snapshot_id, day, window, recorded, model)


def _recorded_settings(settings: Settings) -> dict[str, Any]:
    recorded = settings.model_dump(
        mode="json", include={"timezone", "reward", "features", "model", "exploration"}
    )
    del recorded["model"]["exclude_days"]  # the days that were used say all that matters
    return recorded


def _window(last: date, days: Sequence[Counts], settings: Settings) -> dict[str, Any]:
    return {
        "first": str(last - timedelta(settings.model.window_days - 1)),
        "last": str(last),
        "days": {
            str(counts.day): {
                "impressions": int(counts.shows.sum()),
                "finishes": int(counts.finishes.sum()),
                "digest": counts.digest,
            }
            for counts in days
        },
    }
