"""Finishes that were lost, or drowned in visits that never finish, such as a crawler's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nightly_bandit.data.categorical import Floats
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.quality.checks.check import SliceCheck, share
from nightly_bandit.quality.checks.expected import Expected
from nightly_bandit.quality.faults import WHOLE_DAY, Fault, Slice
from nightly_bandit.quality.profile import Peers, Profile
from nightly_bandit.quality.scan import (
    ALL_DAY,
    Suspect,
    by_span,
    is_short,
    poisson,
    ratio,
    rest_of_day,
    shortfall,
)

# What is left of the finishes expected. Set so that benchmarks/healthy_nights.py stays quiet.
_DEAD = 0.05  # no real readers are this far below all the others
_FAR_BELOW = 0.25  # lower than any holiday or push notification
_BELOW = 0.7  # for one slice, while the rest of its day is as usual
_HALVED = 0.5  # for a whole day

_NEARLY_ALL = 0.75  # of a day's shows
_DAYS_FOR_A_NORM = 3  # of fewer, the median may be a festival
_LOWEST_REAL_RATE = 0.003
_SHOWS_THAT_NEED_A_FINISH = 5000  # even that rate gives 15


def lost_finishes(today: Profile, peers: Peers) -> Fault | None:
    later = [day for day in peers.others if day.day > today.day]
    suspects = [_dead(today), _dead_on_every_day(today, peers.others)]
    if peers.earlier or later:
        expected = Expected(today, [*peers.earlier, *later])
        suspects += [_far_below(today, expected), _below_the_rest(today, expected)]
    if peers.earlier and later:  # the later days may all have the fault too
        suspects.append(_far_below(today, Expected(today, peers.earlier)))
    worst = max(filter(None, suspects), key=lambda suspect: suspect.evidence, default=None)
    if not worst:
        return _no_finish_log(today, peers)
    shows = today.shows_in(worst.where)
    # Leaving out nearly all of a day holds the night, and a milder fall may be real.
    mild = worst.seen > _FAR_BELOW * worst.expected
    only_reported = mild and shows > _NEARLY_ALL * today.shows_in(WHOLE_DAY)
    return Fault(
        LOST_FINISHES.name,
        today.day,
        worst.where,
        f"finishes are missing{worst}",
        seen=worst.seen / shows,
        usual=worst.expected / shows,
        left_out=0 if only_reported else shows,
    )


def _dead(today: Profile) -> Suspect | None:
    """Next to none, beside the other visits. This needs no sound day to compare with."""
    finishes = by_span(today.finishes)
    shows = by_span(today.shows)
    in_other_hours = ratio(finishes[:, :1] - finishes, shows[:, :1] - shows, default=1)
    expected = np.minimum(_at_the_rate_elsewhere(shows, finishes), shows * in_other_hours)
    return shortfall(today.axes, finishes, expected, _DEAD, reference=rest_of_day(finishes))


def _dead_on_every_day(today: Profile, others: Sequence[Profile]) -> Suspect | None:
    """The same, for a segment that is too small for one day to show it."""
    shows = today.shows.sum(axis=1, keepdims=True)
    finishes = today.finishes.sum(axis=1, keepdims=True)
    expected_today = _at_the_rate_elsewhere(shows, finishes)
    all_shows = sum((day.shows.sum(axis=1, keepdims=True) for day in others), shows)
    all_finishes = sum((day.finishes.sum(axis=1, keepdims=True) for day in others), finishes)
    expected = _at_the_rate_elsewhere(all_shows, all_finishes)
    expected[finishes >= _DEAD * expected_today] = 0
    dead = shortfall(today.axes, all_finishes, expected, _DEAD, rest_of_day(all_finishes))
    if not dead:
        return None
    # In today's figures, like the other suspects.
    return replace(
        dead,
        evidence=float(poisson(finishes, expected_today)[dead.cell]),
        seen=float(finishes[dead.cell]),
        expected=float(expected_today[dead.cell]),
    )


def _at_the_rate_elsewhere(shows: Floats, finishes: Floats) -> Floats:
    """The finishes expected. None of a live slice: it may look low only beside keen readers."""
    alive = finishes >= _LOWEST_REAL_RATE * shows
    return shows * ratio(rest_of_day(finishes), rest_of_day(shows)) * ~alive


def _far_below(today: Profile, expected: Expected) -> Suspect | None:
    """A fraction of other days' finishes, both in rate and in number."""
    # A slice answers only for how far it fell beyond the rest of its day.
    fewer = np.minimum(expected.finishes * np.minimum(1, expected.lift), expected.usual_number)
    return shortfall(today.axes, by_span(today.finishes), fewer, _FAR_BELOW, expected.reference)


def _below_the_rest(today: Profile, expected: Expected) -> Suspect | None:
    """A rate that fell in one slice, by more than in the rest of its day."""
    finishes = by_span(today.finishes)
    # A push notification lowers the rate for some hours too, but not the number of finishes.
    no_push = ALL_DAY | (finishes < _BELOW * expected.usual_number)
    limit = np.where(no_push & (expected.days >= _DAYS_FOR_A_NORM), _BELOW, _FAR_BELOW)
    alone = is_short(finishes, expected.finishes * expected.lift, limit, rest_of_day(finishes))
    return shortfall(today.axes, finishes, expected.finishes * alone, limit, expected.reference)


def _no_finish_log(today: Profile, peers: Peers) -> Fault | None:
    """With no finish anywhere, there is no rate to compare with."""
    if today.finishes.any():
        return None
    shows = today.shows_in(WHOLE_DAY)
    barren = shows + sum(day.shows_in(WHOLE_DAY) for day in peers.others if not day.finishes.any())
    elsewhere = any(day.finishes.any() for day in peers.others)
    if (shows if elsewhere else barren) < _SHOWS_THAT_NEED_A_FINISH:
        return None
    message = f"finishes are missing: 0 for {barren:,} impressions"
    if barren > shows:
        message += " on this and other days"
    usual = 1 / _SHOWS_THAT_NEED_A_FINISH
    return Fault(LOST_FINISHES.name, today.day, WHOLE_DAY, message, 0, usual, left_out=shows)


def finish_rate(today: Profile, peers: Peers) -> Fault | None:
    """Reported only: it touches every story, and the model allows for a day's overall rate."""
    finishes = today.finishes[0].sum()
    shows = today.shows_in(WHOLE_DAY)
    rates = [day.finishes[0].sum() / day.shows[0].sum() for day in peers.earlier]
    if len(rates) < _DAYS_FOR_A_NORM or finishes >= _HALVED * shows * np.median(rates):
        return None
    expected = Expected(today, peers.earlier)
    whole_day = expected.finishes * ALL_DAY
    whole_day[1:] = 0
    fall = shortfall(today.axes, by_span(today.finishes), whole_day, _HALVED, expected.reference)
    if not fall:
        return None
    seen = fall.seen / shows
    usual = fall.expected / shows
    message = f"the finish rate fell to {seen:.1%}, where about {usual:.1%} was expected"
    return Fault(FINISH_RATE.name, today.day, WHOLE_DAY, message, seen, usual)


def _rate(log: DayLog, where: Slice) -> float:
    rows = where.covers(log.contexts, log.hour)
    return share(log.finishes[rows].sum(), log.shows[rows].sum())


LOST_FINISHES = SliceCheck(
    "lost-finishes",
    lost_finishes,
    _rate,
    "Check that those readers' finishes are logged and loaded. If the visits are a crawler's, "
    "filter them out in the impressions SELECT.",
)
FINISH_RATE = SliceCheck(
    "finish-rate",
    finish_rate,
    _rate,
    "Check that the finish log is whole, and that no crawler is counted.",
)
