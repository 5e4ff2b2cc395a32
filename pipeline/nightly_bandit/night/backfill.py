"""Many nights over one `History`, so that each day is read once. A backfill never pages."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta

from nightly_bandit.config.days import each_day, require_complete, window_of
from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import SettingsError, WarehouseError
from nightly_bandit.night.holds import logs_beginning_after
from nightly_bandit.night.record import record_failure
from nightly_bandit.night.steps import build_night, start_night
from nightly_bandit.store import Store
from nightly_bandit.store.night_record import NightRecord
from nightly_bandit.warehouse import History, Warehouse
from nightly_bandit.warehouse.history import Progress, quietly

_READ_AHEAD = 4  # days at once, to keep the warehouse busy

log = logging.getLogger("nightly_bandit")


def backfill(
    settings: Settings,
    first: date,
    last: date,
    accept_data: bool = False,
    progress: Progress = quietly,
) -> Iterator[NightRecord]:
    """The record of each night, oldest first. A night that fails does not stop the rest."""
    if first > last:
        raise SettingsError(f"--from {first} is after --to {last}.")
    require_complete(last, settings)
    store = Store(settings.store_url)
    with Warehouse(settings) as warehouse:
        history = History.of(warehouse, store, progress)
        started = store.snapshots.start_time()
        stories = start_night(warehouse, store, last)
        warehouse.require_logs()  # a missing table is one message, not one for each day
        days = list(each_day(_first_logged(warehouse, first), last))
        for number, day in enumerate(days):
            history.forget(before=day - timedelta(settings.model.window_days))
            try:
                if number % _READ_AHEAD == 0:
                    ahead = days[number : number + _READ_AHEAD]
                    history.read(ahead, detailed=ahead)
                yield build_night(history, store, stories, day, started, accept_data)
                if accept_data:
                    history.accepted = store.records.accepted()
            except SettingsError:
                raise
            except Exception as error:
                yield record_failure(settings, day, error)


def _first_logged(warehouse: Warehouse, first: date) -> date:
    """Days before the logs begin are skipped, and nothing is stored for them."""
    with suppress(WarehouseError):  # each night meets it again, and records it
        if span := logs_beginning_after(warehouse, first):
            log.warning("The days before %s are skipped: the logs begin then.", span.first)
            return span.first
    return first


def changed_since_live(settings: Settings, records: Sequence[NightRecord]) -> str | None:
    """What to do, if these nights found other counts than the live snapshot learned from."""
    snapshots = Store(settings.store_url).snapshots
    rebuilt = {record.day: record.snapshot for record in records if record.snapshot}
    live_id = snapshots.live_id()
    if not live_id or live_id in rebuilt.values():
        return None
    live = snapshots.load(live_id)
    changed = []
    for day in sorted(rebuilt.keys() & set(window_of(live.day, settings))):
        now = snapshots.load(rebuilt[day]).window["days"].get(str(day))
        if now and now != live.window["days"].get(str(day)):
            changed.append(day)
    if not changed:
        return None
    return (
        f"The live snapshot was built before the logs of {', '.join(map(str, changed))} "
        f"were fixed. Rebuild it: nightly-bandit run --day {live.day}"
    )
