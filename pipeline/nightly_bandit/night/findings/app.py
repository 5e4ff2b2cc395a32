"""Signs in the logs that the app is not serving what it should."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import pairwise
from math import sqrt

import numpy as np

from nightly_bandit.data.daylog import DayLog
from nightly_bandit.data.percent import percent
from nightly_bandit.store import Snapshots
from nightly_bandit.store.clock import in_future
from nightly_bandit.store.night_record import Finding

_STALE_AFTER = timedelta(hours=6)
_EXPECTED_AT_LEAST = 20  # rows; with fewer, seeing none may be chance
_COVERAGE_LOST = 0.25  # of the usual; a rollout's share moves less than this with the weekday
_STANDARD_ERRORS = 3.0  # the test is repeated every night


def stale_snapshot(log: DayLog, snapshots: Snapshots) -> Iterator[Finding]:
    changes = snapshots.history()
    shown = log.last_shown_us / 1e6
    times = [*(at.timestamp() for at, _ in changes), np.inf]
    replaced = np.full(len(shown), np.inf)  # when each row's snapshot had last stopped being live
    for (_, snapshot_id), (start, end) in zip(changes, pairwise(times), strict=True):
        if snapshot_id in log.snapshot.values:
            replaced[log.snapshot.apply(snapshot_id.__eq__, bool) & (shown >= start)] = end
    if changes and in_future(changes[-1][0]):  # it has taken effect, and nobody knows when
        replaced[log.snapshot.apply(changes[-1][1].__eq__, bool)] = np.inf
    stale = log.snapshot.total(log.shows * (shown - replaced > _STALE_AFTER.total_seconds()))
    if stale.sum() > log.shows.sum() / 2:
        oldest = log.snapshot.values[int(stale.argmax())]
        yield Finding(
            cause="stale-snapshot",
            severity="notify",
            message=f"{stale.sum() / log.shows.sum():.0%} of visits on {log.day} were served by a "
            f"snapshot replaced over six hours earlier, mostly {oldest}",
            mend="Check that the app reads this store and lets Policy refresh, and look for errors "
            "in its log.",
        )


def stopped_logging(log: DayLog, earlier: Sequence[DayLog], bucket: float) -> Iterator[Finding]:
    def vanished(column: str, left: float) -> bool:
        shares = [getattr(day, column).sum() / day.shows.sum() for day in earlier]
        usual = max(shares, default=0)
        expected = log.shows.sum() * (min(usual, bucket) if column == "bucket_shows" else usual)
        return bool(expected >= _EXPECTED_AT_LEAST and getattr(log, column).sum() < left * expected)

    if vanished("with_snapshot", left=0.5):
        yield Finding(
            cause="no-snapshot-id",
            severity="notify",
            message=f"The app has stopped logging snapshot_id: {log.with_snapshot.sum():,} of "
            f"{log.shows.sum():,} impressions on {log.day} have one",
            mend="Check that the app still calls Policy.choose, and logs all of log_row().",
        )
    if vanished("bucket_shows", left=0.1):
        yield Finding(
            cause="no-random-bucket",
            severity="notify",
            message=f"The random bucket has vanished: {log.bucket_shows.sum():,} of "
            f"{log.shows.sum():,} impressions on {log.day} are in it",
            mend="Check that the app logs random_bucket, and was not left on budget=0.",
        )


def guard_lost_sight(log: DayLog, earlier: Sequence[DayLog], cap: float) -> Iterator[Finding]:
    """The guard's share is over the rows that name a leader or candidates, and misses the rest."""
    for column, covered in (("leader_id", "with_leader"), ("candidates", "with_candidates")):
        before = [
            getattr(day, covered).sum() / day.shows.sum() for day in earlier if day.shows.any()
        ]
        usual = max(before, default=0)
        expected = usual * log.shows.sum()
        if expected < _EXPECTED_AT_LEAST:
            continue
        found = int(getattr(log, covered).sum())
        shortfall = expected - found
        if shortfall > max(_COVERAGE_LOST * expected, _STANDARD_ERRORS * sqrt(2 * expected)):
            now = found / log.shows.sum()
            yield Finding(
                cause="guard-coverage",
                severity="page" if before[-1] - now > cap else "notify",
                message=f"Only {percent(now, 0)} of impressions on {log.day} have {column}, down "
                f"from {percent(usual, 0)}: the guard cannot vouch for the rest",
                mend="Find the client or server that stopped calling Policy.choose, or logging all "
                "of log_row().",
            )
        return


def worse_than_random(week: Sequence[DayLog]) -> Iterator[Finding]:
    shows, finishes, random_shows, random_finishes = (
        sum(int(getattr(day, column).sum()) for day in week)
        for column in ("shows", "finishes", "bucket_shows", "bucket_finishes")
    )
    if min(random_shows, shows - random_shows, finishes) == 0:
        return
    rate = (finishes - random_finishes) / (shows - random_shows)
    random_rate = random_finishes / random_shows
    pooled = finishes / shows
    error = sqrt(pooled * (1 - pooled) * (1 / random_shows + 1 / (shows - random_shows)))
    if random_finishes >= 10 and random_rate - rate > _STANDARD_ERRORS * error:
        yield Finding(
            cause="below-random",
            severity="notify",
            message=f"Finish rate {percent(rate)} in the week to {week[-1].day}, "
            f"below the random bucket's {percent(random_rate)}",
            mend="Check that the app sends the same feature values that it logs, then run "
            "`nightly-bandit evaluate`.",
        )
