"""When the job counts as stopped, for `status` and the report."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from nightly_bandit.config.days import last_complete_day
from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import StoreError
from nightly_bandit.store import Review, Store
from nightly_bandit.store.clock import in_future
from nightly_bandit.store.snapshots import Publication

STALE_AFTER = timedelta(hours=30)  # a day, and six hours for a night that runs late


def last_on_time(publications: Sequence[Publication], settings: Settings) -> datetime | None:
    """When a night last ran on time, so that no backfill can hide a dead scheduler.

    A store built only from old logs has no such night, and counts from its newest day.
    """
    present = [each for each in publications if not in_future(each.started)]
    for each in reversed(present):
        if each.day >= last_complete_day(settings, each.started):
            return each.started
    return next((each.started for each in present if each.day == present[-1].day), None)


def review_in_force(store: Store, now: datetime) -> tuple[Review | None, str | None]:
    """The review list, and what is wrong with it."""
    try:
        review = store.reviews.newest()
    except StoreError as error:
        return None, str(error)
    if review is None:
        fault = f"{store.files.label} has no review list."
    elif in_future(review.read_at):
        fault = "The review list is timed in the future. Check the clocks."
    elif (age := now - review.sound_at) > STALE_AFTER:
        fault = f"Review status has not gone out for {age / timedelta(hours=1):.0f} hours."
    else:
        return review, None
    return review, f"{fault} Run `nightly-bandit sync-stories`."
