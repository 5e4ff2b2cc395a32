"""The figures that each night's record keeps for the report."""

from typing import Any

from nightly_bandit.job import Job, Window
from nightly_bandit.snapshot import Snapshot


def measure_health(job: Job, snapshot: Snapshot, window: Window) -> dict[str, Any]:
    return {"stories_in_window": len(snapshot.model.stories)}
