"""Finishes that are logged with a wrong time or on a wrong scale.

A wrong clock loses the finishes of short stories, or of long ones, so it reorders them.
"""

from collections.abc import Sequence

import numpy as np

from nightly_bandit.data.categorical import Floats
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.quality.checks.check import SliceCheck, share
from nightly_bandit.quality.faults import Fault, Slice
from nightly_bandit.quality.profile import Peers, Profile
from nightly_bandit.quality.scan import Suspect, by_span, excess, ratio, rest_of_day

# Shares of a slice's finishes.
_EARLY = 0.05  # a few phones always have a wrong clock
_LATE = 0.3  # whatever other days have
_LATER_THAN_USUAL = 0.1
_UNFIT = 0.25  # this far above other days, the slice is left out as well as reported


def early_finishes(today: Profile, peers: Peers) -> Fault | None:
    if not today.early.any():
        return None
    early = by_span(today.early)
    total = early + by_span(today.finishes)
    found = excess(today.axes, early, total, usual=0, margin=_EARLY)
    if not found:
        return None
    # No story or reader causes these, so the rest of the day also shows what is usual.
    elsewhere = ratio(rest_of_day(early) + 3, rest_of_day(total), default=1)  # an upper bound
    usual = np.minimum(_usual_share("early", today, peers), elsewhere)
    return _mistimed(EARLY_FINISHES, "are stamped before their show", today, found, total, usual)


def late_finishes(today: Profile, peers: Peers) -> Fault | None:
    if not today.late.any():
        return None
    late = by_span(today.late)
    total = late + by_span(today.finishes)
    usual = _usual_share("late", today, peers)
    found = excess(today.axes, late, total, usual, margin=_LATER_THAN_USUAL)
    found = found or excess(today.axes, late, total, usual=_LATE * 0.8, margin=_LATE * 0.2)
    if not found:
        return None
    return _mistimed(LATE_FINISHES, "came past the wait", today, found, total, usual)


def progress_scale(today: Profile, _: Peers) -> Fault | None:
    if not today.over_scale.any():
        return None
    finishes = by_span(today.finishes)
    found = excess(today.axes, by_span(today.over_scale), finishes, usual=0, margin=_UNFIT)
    if not found:
        return None
    total = float(finishes[found.cell])
    return Fault(
        PROGRESS_SCALE.name,
        today.day,
        found.where,
        f"progress looks like a 0-100 scale{found.where}: "
        f"{found.seen:,.0f} of {total:,.0f} finishes are far above 1",
        seen=total - found.seen,
        usual=total,
        left_out=today.shows_in(found.where),
    )


def _usual_share(kind: str, today: Profile, peers: Peers) -> Floats:
    """[segments, 1]: the share of finishes that are `kind` on other days; 1 if none can say."""

    def pooled(days: Sequence[Profile]) -> Floats:
        if not days:
            return np.ones(len(today.axes.segments))
        bad = np.sum([getattr(day, kind) for day in days], axis=(0, 2))
        on_time = np.sum([day.finishes for day in days], axis=(0, 2))
        return ratio(bad, bad + on_time, default=1)

    return np.minimum(pooled(peers.earlier), pooled(peers.others))[:, None]


def _mistimed(
    check: SliceCheck, what: str, today: Profile, found: Suspect, totals: Floats, usual: Floats
) -> Fault:
    total = float(totals[found.cell])
    unfit = found.seen / total >= np.broadcast_to(usual, totals.shape)[found.cell] + _UNFIT
    return Fault(
        check.name,
        today.day,
        found.where,
        f"{found.seen:,.0f} of {total:,.0f} finishes{found.where} {what}",
        seen=1 - found.seen / total,
        usual=1 - found.expected / total,
        left_out=today.shows_in(found.where) if unfit else 0,
    )


def _share_not_early(log: DayLog, where: Slice) -> float:
    rows = where.covers(log.contexts, log.hour)
    return share(log.finishes[rows].sum(), (log.finishes + log.early)[rows].sum())


def _share_not_late(log: DayLog, where: Slice) -> float:
    rows = where.covers(log.contexts, log.hour)
    return share(log.finishes[rows].sum(), (log.finishes + log.late)[rows].sum())


EARLY_FINISHES = SliceCheck(
    "early-finishes",
    early_finishes,
    _share_not_early,
    "The finish log's clock or zone is behind the impression log's. If either logs local times "
    "with no zone, set warehouse.naive_timezone; otherwise correct it in the source.",
)
LATE_FINISHES = SliceCheck(
    "late-finishes",
    late_finishes,
    _share_not_late,
    "Check the finish log's clock and zone. If stories take longer, raise reward.wait_minutes.",
)
PROGRESS_SCALE = SliceCheck(
    "progress-scale",
    progress_scale,
    None,
    "Divide progress by 100 in the finishes SELECT.",
)
