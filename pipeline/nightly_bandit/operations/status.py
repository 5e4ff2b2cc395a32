"""What is live and whether it is fresh, from the store alone. It must start fast: no numpy."""

import io
import zipfile
import zlib
from datetime import UTC, date, datetime, timedelta
from typing import Any

from nightly_bandit.config.days import last_complete_day
from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import StoreError
from nightly_bandit.store import Store
from nightly_bandit.store.freshness import STALE_AFTER, last_on_time, review_in_force
from nightly_bandit.store.night_record import Document, NightRecord
from nightly_bandit.store.snapshots import snapshot_file


class Status(Document):
    problem: str | None = None  # why `status` exits 1
    snapshot: str | None = None  # the live one, and its day
    day: date | None = None
    pinned: bool = False
    newest_day: date | None = None
    days_behind: int | None = None  # the last complete day
    published: datetime | None = None  # the last time that counts as fresh
    age_hours: float | None = None
    review_read: datetime | None = None
    guard: str = "unknown"
    guard_day: date | None = None
    exploration_share: float | None = None
    finish_rate: float | None = None  # of `guard_day`, as are the trials
    new_stories: int | None = None
    trials_given: int | None = None
    trials_overdue: int | None = None
    last_night: NightRecord | None = None


def read_status(settings: Settings) -> Status:
    store = Store(settings.store_url)
    now = datetime.now(UTC)
    publications = store.snapshots.publications()
    last_night = next(iter(store.records.nights(1)), None)
    if not publications:
        problem = f"Nothing is published in {store.files.label}."
        return Status(problem=problem, last_night=last_night)
    pinned = store.snapshots.pinned_id()
    newest = publications[-1]
    live = pinned or newest.snapshot_id
    published = last_on_time(publications, settings)
    review, review_problem = review_in_force(store, now)
    return Status(
        problem=_damage(store, live) or _staleness(published, now) or review_problem,
        snapshot=live,
        day=date.fromisoformat(live[:8]),
        pinned=pinned is not None,
        newest_day=newest.day,
        days_behind=max((last_complete_day(settings, now) - newest.day).days, 0),
        published=published,
        age_hours=round(_hours(now - published), 2) if published else None,
        review_read=review.sound_at if review else None,
        last_night=last_night,
        **_figures(store.records.nights(1, published=True)),
    )


def _figures(published: list[NightRecord]) -> dict[str, Any]:
    if not published:
        return {}
    night = published[-1]
    trials = night.health.get("trials") or {}
    return {
        "guard": night.guard,
        "guard_day": night.day,
        "exploration_share": night.exploration_share,
        "finish_rate": (night.finishes or 0) / night.impressions if night.impressions else None,
        "new_stories": trials.get("new_stories"),
        "trials_given": trials.get("got_trial"),
        "trials_overdue": trials.get("overdue"),
    }


def _staleness(published: datetime | None, now: datetime) -> str | None:
    if published is None:
        return (
            "Every publication is timed in the future. Check the clocks, and run the night again."
        )
    if now - published > STALE_AFTER:
        return f"No night has been published for {_hours(now - published):.0f} hours."
    return None


def _hours(age: timedelta) -> float:
    return max(age / timedelta(hours=1), 0)


def _damage(store: Store, snapshot_id: str) -> str | None:
    name = snapshot_file(snapshot_id)
    try:
        with zipfile.ZipFile(io.BytesIO(store.files.read(name))) as archive:
            if archive.testzip() is None:
                return None
    except (StoreError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        pass
    return (
        f"The live snapshot {store.files.describe(name)} is damaged or unreadable. "
        "Run its night again, or roll back."
    )
