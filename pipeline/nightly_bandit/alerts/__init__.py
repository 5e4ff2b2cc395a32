"""Telling on-call: one incident a cause, said once a day to each route, until it is resolved.

Each function returns a message for every delivery that failed. Calling it again sends only what is
still owed.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import partial

from nightly_bandit.alerts.incidents import Incidents, Told
from nightly_bandit.alerts.routes import Delivery, deliver, every_route, routes_for
from nightly_bandit.alerts.wording import REVIEW, Alert, Message, alerts_of, clears, review_alert
from nightly_bandit.config.days import last_complete_day
from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import BanditError
from nightly_bandit.store import Store
from nightly_bandit.store.clock import in_future
from nightly_bandit.store.files import label_of
from nightly_bandit.store.night_record import NightRecord

_RESOLUTIONS_A_DAY = 2  # a fault that comes back after these stays open until the next day

log = logging.getLogger("nightly_bandit")


def alert_night(settings: Settings, record: NightRecord) -> list[str]:
    """Send what this night calls for."""
    if not every_route(settings):
        return []
    incidents = Incidents(settings)
    told = incidents.open()
    alerts = alerts_of(record)
    if not (alerts or told):
        return []
    if _overtaken(settings, record, told):
        if alerts:
            log.warning("Nobody is alerted about %s: a newer night has run.", record.day)
        return []
    owed: list[Delivery] = []
    for alert in alerts:
        owed += _raising(alert, record.day, told, incidents, settings)
    good_news = f"It is over, or was accepted: night {record.day} published {record.snapshot}."
    for cause in sorted({each.cause for each in told if clears(record, each.cause)}):
        owed += _resolving(cause, good_news, told, incidents, settings)
    return [str(error) for error in deliver(owed, settings)]


def alert_review(settings: Settings, problem: str | None) -> list[str]:
    """Say that review status is not going out or, with no `problem`, that it is again.

    It shares its incident with the night's own sync, and may be called every minute.
    """
    if not every_route(settings):
        return []
    incidents = Incidents(settings)
    told = [each for each in incidents.open() if each.cause == REVIEW]
    day = last_complete_day(settings)
    if problem:
        owed = _raising(review_alert(problem), day, told, incidents, settings)
        return [str(error) for error in deliver(owed, settings)]
    if not told or incidents.resolutions(day, REVIEW) >= _RESOLUTIONS_A_DAY:
        return []
    owed = _resolving(REVIEW, "Review status has gone out.", told, incidents, settings)
    if not (failures := deliver(owed, settings)):
        incidents.count_resolution(day, REVIEW)
    return [str(error) for error in failures]


def _overtaken(settings: Settings, record: NightRecord, told: list[Told]) -> bool:
    """Whether a later day has run, or a failed day has since been published."""
    days = [each.day for each in told if each.cause != REVIEW]
    with suppress(BanditError):  # when the store cannot say, on-call hears
        store = Store(settings.store_url)
        published = [p for p in store.snapshots.publications() if not in_future(p.started)]
        if record.error and any(
            each.day == record.day and each.started > record.started for each in published
        ):
            return True
        days += [each.day for each in published]
        days += [each.day for each in store.records.nights(1)]
    newest_possible = last_complete_day(settings)
    return any(record.day < day <= newest_possible for day in days)


def _raising(
    alert: Alert, day: date, told: list[Told], incidents: Incidents, settings: Settings
) -> Iterator[Delivery]:
    earlier = next((each for each in told if each.cause == alert.cause), None)
    key = incidents.recall(earlier)[0] if earlier else incidents.new_key(alert.cause)
    body = f"{alert.body}\nRunbook entry: {alert.cause}. Store: {label_of(settings.store_url)}"
    message = Message("failure" if alert.pages else "warning", key, alert.title, body)
    for route in routes_for(settings, alert.pages):
        telling = Told(day, route.id, alert.cause)
        if alert.once:
            if not incidents.has_had_notice(route.id, alert.cause):
                note = partial(incidents.remember_notice, route.id, alert.cause)
                yield Delivery(route, message, note)
        elif telling not in told:
            yield Delivery(route, message, partial(incidents.remember, telling, key, alert.title))


def _resolving(
    cause: str, body: str, told: list[Told], incidents: Incidents, settings: Settings
) -> Iterator[Delivery]:
    told = [each for each in told if each.cause == cause]
    routes = {route.id: route for route in every_route(settings)}
    incidents.forget(each for each in told if each.route not in routes)
    for route in routes.values():
        if heard := [each for each in told if each.route == route.id]:
            key, title = incidents.recall(heard[-1])
            message = Message("success", key, f"Resolved: {title}", body)
            yield Delivery(route, message, partial(incidents.forget, heard))
