"""The first thing on the page: whether anyone needs to act, and on what."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from nightly_bandit.config.settings import Settings
from nightly_bandit.policy.weigh import TRIAL_OFFERS, TRIAL_SHOWS
from nightly_bandit.report.incidents import Incident, Level, incidents_of
from nightly_bandit.report.timeline import Timeline
from nightly_bandit.report.words import count
from nightly_bandit.store import Store
from nightly_bandit.store.freshness import STALE_AFTER, last_on_time, review_in_force
from nightly_bandit.store.night_record import NightRecord

_HEADLINES = {
    "held": "The night was held",
    "failed": "The night failed",
    "tripped": "Exploration went over the cap",
    "review": "The list of approved stories looks wrong",
    "takedown": "An unapproved story was shown",
    "act": "A check needs action",
    "look": "A check found something",
}


class Concern(NamedTuple):
    level: Level
    headline: str
    detail: str


def concerns(timeline: Timeline, settings: Settings, now: datetime) -> list[Concern]:
    """Gravest first. None means that all is well."""
    record = timeline.newest.record if timeline.newest else None
    if not record:
        return [
            Concern("look", "No night has run yet", "`nightly-bandit run` makes the first record.")
        ]
    found = [*_of_night(record), *_of_store(timeline, settings, now)]
    return sorted(found, key=lambda concern: concern.level != "act")


def earlier_trouble(log: Sequence[Incident], newest: date) -> dict[str, list[date]]:
    """The days, newest first, of each kind of incident that called for action before `newest`."""
    days: dict[str, list[date]] = {}
    for incident in log:
        if incident.level == "act" and incident.day < newest:
            known = days.setdefault(_headline(incident), [])
            if incident.day not in known:
                known.append(incident.day)
    return days


def _headline(incident: Incident) -> str:
    return _HEADLINES.get(incident.kind) or _HEADLINES[incident.level]


def _of_night(record: NightRecord) -> Iterator[Concern]:
    left_out = {fault.check for fault in record.faults if fault.left_out}
    for incident in incidents_of(record):
        if incident.level != "note" and incident.kind in left_out:
            yield Concern(incident.level, "Part of the logs was left out", incident.text)
        elif incident.level != "note":
            yield Concern(incident.level, _headline(incident), incident.text)
    if record.snapshot and record.guard == "unknown":
        why = record.exploration.why_unknown if record.exploration else None
        detail = why or "It needs a logged `leader_id`, or an earlier day."
        yield Concern("look", "The exploration share is unknown", detail)


def _of_store(timeline: Timeline, settings: Settings, now: datetime) -> Iterator[Concern]:
    published = last_on_time(timeline.publications, settings)
    if published and now - published > STALE_AFTER:
        hours = (now - published) // timedelta(hours=1)
        detail = f"No night has been published for {hours:,} hours."
        yield Concern("act", "The nightly job is late", detail)
    elif published and (fault := review_in_force(Store(settings.store_url), now)[1]):
        yield Concern("act", "Takedowns are not reaching the app", fault)
    if timeline.pinned_id:
        detail = (
            f"{timeline.pinned_id} stays live, whatever is published, until "
            "`nightly-bandit snapshots resume`."
        )
        yield Concern("look", "A rollback is in force", detail)
    health = timeline.measured.health if timeline.measured else None
    if health and health.trials and (overdue := health.trials.overdue):
        detail = (
            f"{count(overdue, 'new story', 'new stories')} had {TRIAL_OFFERS:,} offers and under "
            f"{TRIAL_SHOWS} shows. Check that the app has not lowered its budget."
        )
        yield Concern("look", "New stories are missing their trial", detail)
