"""The steps of one night. Each takes what it needs and returns its result.

The command line and the demo call `run_night`; the DAG calls the same steps, a task for each.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, datetime

from nightly_bandit.config.days import last_complete_day, require_complete, window_of
from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import SettingsError, WarehouseError
from nightly_bandit.night import holds
from nightly_bandit.night.findings import inspect
from nightly_bandit.night.guard import measure_exploration
from nightly_bandit.night.landing import still_missing
from nightly_bandit.night.logs import Logs
from nightly_bandit.night.record import record_night
from nightly_bandit.night.stories import Stories, sync_stories
from nightly_bandit.store import Publication, Store
from nightly_bandit.store.night_record import NightRecord
from nightly_bandit.store.snapshot_format import Snapshot
from nightly_bandit.training.build import build_snapshot
from nightly_bandit.warehouse import History, Warehouse
from nightly_bandit.warehouse.history import Progress, quietly


def run_night(
    settings: Settings, day: date, accept_data: bool = False, progress: Progress = quietly
) -> NightRecord:
    require_complete(day, settings)
    store = Store(settings.store_url)
    with Warehouse(settings) as warehouse:
        history = History.of(warehouse, store, progress)
        started = store.snapshots.start_time()
        stories = start_night(warehouse, store, day)
        return build_night(history, store, stories, day, started, accept_data)


def why_wait(settings: Settings, day: date) -> str | None:
    """Publish review status, and say what the day's logs still lack."""
    with Warehouse(settings) as warehouse:
        sync_stories(warehouse, Store(settings.store_url))
        newest = last_complete_day(settings)
        if day > newest:
            return "the day is not complete"
        return still_missing(warehouse, day)


def start_night(warehouse: Warehouse, store: Store, day: date) -> Stories:
    """Refuse a mistyped day before anything is stored. Then publish review status."""
    # A takedown must not depend on the logs, and `extract` will meet these errors again.
    with suppress(SettingsError, WarehouseError):
        holds.require_logged(warehouse, day)
    return sync_stories(warehouse, store)


def build_night(
    history: History,
    store: Store,
    stories: Stories,
    day: date,
    started: datetime,
    accept_data: bool = False,
) -> NightRecord:
    """`started` ranks this build of the day against others, and is taken before any log is read."""
    logs = extract(history, stories, day, accept_data)
    with ThreadPoolExecutor(1) as beside:  # it mostly waits for the warehouse
        inspection = beside.submit(inspect, logs, history.warehouse, store)
        history.progress(f"Fitting {day}")
        snapshot = refit(logs)
        history.progress(f"Measuring exploration on {day}")
        exploration = measure_exploration(logs, history)
        history.progress(f"Publishing {day}")
        publication = publish(store, logs, snapshot, started)
        return record_night(store, logs, publication, exploration, inspection.result())


def extract(history: History, stories: Stories, day: date, accept_data: bool = False) -> Logs:
    """Count the window in the warehouse and judge it. This may refuse the day, or hold it."""
    settings = history.settings
    require_complete(day, settings)
    days = history.read([day, *window_of(day, settings)], detailed={day})
    if not history.logs([day]):
        holds.require_logged(history.warehouse, day)
    logs = Logs(day, days, history.accepted, stories, settings)
    if accept_data:
        logs = holds.accept(logs, history.warehouse)
    holds.require_sound(logs, history.warehouse)
    return logs


def refit(logs: Logs) -> Snapshot:
    return build_snapshot(logs.day, logs.window.counts, logs.stories.features, logs.settings)


def publish(store: Store, logs: Logs, snapshot: Snapshot, started: datetime) -> Publication:
    """A tripped guard does not stop this: the over-exploring snapshot would stay live."""
    holds.require_enough(logs, store)
    if logs.accept_data and (faults := logs.accepted[logs.day]) is not None:
        store.records.accept(logs.day, faults)  # for later nights too
    publication = Publication(logs.day, started, snapshot.id)
    store.snapshots.stage(snapshot)
    store.snapshots.publish(publication)
    return publication
