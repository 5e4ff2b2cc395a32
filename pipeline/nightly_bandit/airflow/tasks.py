"""The tasks that make a night. Each may run on another worker, so they pass names in the store.

Each imports its work when it runs, so that parsing the DAG stays quick.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from traceback import format_exc
from typing import TYPE_CHECKING, NoReturn, TypedDict

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException

from nightly_bandit.airflow import result as results
from nightly_bandit.airflow.connections import with_warehouse
from nightly_bandit.airflow.result import Result
from nightly_bandit.airflow.run import Run, may_retry
from nightly_bandit.config.days import last_complete_day
from nightly_bandit.config.redaction import explain, redact
from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import BanditError, DayRefused, StoreError
from nightly_bandit.store import Store
from nightly_bandit.store.night_record import GuardResult

if TYPE_CHECKING:
    from nightly_bandit.night.logs import Logs

log = logging.getLogger("nightly_bandit")


class Extracted(TypedDict):
    logs: str  # a name in the store
    started: str
    live_before: str | None


class Fitted(Extracted):
    snapshot: str  # a name in the store


class Guarded(Fitted):
    exploration: str  # a name in the store


def choose_days(settings: Settings) -> str:
    """Chooses between one night and a range of days, and refuses a day that is not over."""
    run = Run.of(get_current_context()["dag_run"], settings)
    if run.refusal:
        _give_up(results.refused(run.refusal))
    return (backfill if run.last_day else sync_stories).__name__


def sync_stories(settings: Settings) -> None:
    """Publishes review status first, so that a takedown never waits for the logs."""
    from nightly_bandit.night import stories
    from nightly_bandit.warehouse import Warehouse

    with _attempt(settings) as (_, settings, store), Warehouse(settings) as warehouse:
        synced = stories.sync_stories(warehouse, store)
        log.info("Taken down: %s", stories.named(synced.taken_down) or "none")
        log.info("Restored: %s", stories.named(synced.restored) or "none")


def wait_for_logs(settings: Settings) -> bool:
    """A scheduled run waits for the day's logs until the deadline. Others do not wait."""
    run = Run.of(get_current_context()["dag_run"], settings)
    newest = last_complete_day(settings)
    if not run.deadline or run.day < newest:  # nobody is loading an old day just now
        return True

    from nightly_bandit.night.landing import still_missing
    from nightly_bandit.warehouse import Warehouse

    with _attempt(settings) as (_, settings, _), Warehouse(settings) as warehouse:
        complete = run.day <= newest
        missing = still_missing(warehouse, run.day) if complete else "the day is not complete"
        if not missing:
            return True
        deadline = f"{run.deadline.astimezone(settings.zone):%H:%M}"
        if run.overdue:
            raise BanditError(
                f"Night {run.day} is late: at {deadline}, {missing}. The run has stopped waiting "
                "for its logs. Check the loader, then run the day again."
            )
        log.info("Waiting until %s at most: %s", deadline, missing)
        return False


def extract(settings: Settings) -> Extracted:
    """Counts the window in the warehouse, and holds the night if too little of it is sound."""
    from nightly_bandit.airflow import handoff
    from nightly_bandit.night import steps
    from nightly_bandit.warehouse import History, Warehouse

    with _attempt(settings) as (run, settings, store), Warehouse(settings) as warehouse:
        history = History.of(warehouse, store, log.info)
        started = store.snapshots.start_time()
        stories = steps.start_night(warehouse, store, run.day)  # the wait may have been long
        logs = steps.extract(history, stories, run.day, run.accept_data)
        return Extracted(
            logs=handoff.put(store, handoff.pack_logs(logs)),
            started=started.isoformat(),
            live_before=store.snapshots.live_id(),
        )


def refit(settings: Settings, night: Extracted) -> Fitted:
    """Fits the model. Nobody serves it yet."""
    from nightly_bandit.airflow import handoff
    from nightly_bandit.night import steps

    with _attempt(settings) as (_, settings, store):
        snapshot = steps.refit(_logs(store, night, settings))
        return {**night, "snapshot": handoff.put(store, snapshot.to_bytes())}


def guard(settings: Settings, night: Fitted) -> Guarded:
    """Measures the day's exploration share. A trip does not stop publishing: see `verdict`."""
    from nightly_bandit.airflow import handoff
    from nightly_bandit.night.guard import measure_exploration
    from nightly_bandit.warehouse import History, Warehouse

    with _attempt(settings) as (_, settings, store), Warehouse(settings) as warehouse:
        logs = _logs(store, night, settings)
        history = History(warehouse, logs.accepted, log.info, counted=logs.days)
        result = measure_exploration(logs, history)
        log.info("Exploration %s: %s", result.headline, result.verdict)
        return {**night, "exploration": handoff.put(store, result.model_dump_json().encode())}


def publish(settings: Settings, night: Guarded) -> None:
    """Publishes the snapshot and the night's record. An older day never replaces the live one."""
    from nightly_bandit.airflow import handoff
    from nightly_bandit.night import steps
    from nightly_bandit.night.findings import inspect
    from nightly_bandit.night.record import record_night
    from nightly_bandit.store.snapshot_format import Snapshot
    from nightly_bandit.warehouse import Warehouse

    with _attempt(settings) as (_, settings, store), Warehouse(settings) as warehouse:
        logs = _logs(store, night, settings)
        where = store.files.describe(night["snapshot"])
        snapshot = Snapshot.from_bytes(handoff.get(store, night["snapshot"]), where)
        started = datetime.fromisoformat(night["started"])
        exploration = GuardResult.model_validate_json(handoff.get(store, night["exploration"]))
        publication = steps.publish(store, logs, snapshot, started)
        inspection = inspect(logs, warehouse, store)
        record = record_night(store, logs, publication, exploration, inspection)
        _leave(results.of_night(record, night["live_before"]))
    with suppress(StoreError):  # `snapshots prune` removes what is left
        for name in (night["logs"], night["snapshot"], night["exploration"]):
            store.files.remove(name)


def backfill(settings: Settings) -> None:
    """Rebuilds a range of days, reading each once. Skipped unless the run names a last day."""
    from nightly_bandit.night import backfill as nights

    with _attempt(settings) as (run, settings, store):
        assert run.last_day
        live_before = store.snapshots.live_id()
        records = []
        for record in nights.backfill(settings, run.day, run.last_day, run.accept_data, log.info):
            log.info("%s", results.as_text(results.of_night(record)))
            records.append(record)
        advice = nights.changed_since_live(settings, records)
    result = results.of_range(records, live_before, advice)
    if any(record.error for record in records):
        _give_up(result)
    _leave(result)


def _logs(store: Store, night: Extracted, settings: Settings) -> "Logs":
    from nightly_bandit.airflow import handoff

    return handoff.unpack_logs(handoff.get(store, night["logs"]), settings)


@contextmanager
def _attempt(settings: Settings) -> Iterator[tuple[Run, Settings, Store]]:
    """Yields the settings with their Connection. A failure is retried, or else recorded."""
    from nightly_bandit.night.record import record_failure

    context = get_current_context()
    run = Run.of(context["dag_run"], settings)
    log.info("Night %s, in %s", run.day, settings.timezone)
    try:
        settings = with_warehouse(settings)
        yield run, settings, Store(settings.store_url)
    except DayRefused as error:  # no night has failed
        _give_up(results.refused(str(error)))
    except Exception as error:
        if not isinstance(error, BanditError):
            log.error("%s", redact(format_exc(), settings))
        if getattr(error, "retryable", True) and may_retry(context):
            raise BanditError(explain(error, settings)) from None
        if run.last_day:
            _give_up(results.of_failure("the backfill stopped.", explain(error, settings)))
        _give_up(results.of_night(record_failure(settings, run.day, error)))


def _leave(result: Result) -> None:
    """For `conclude`. A return value would not do, as a task that fails has none."""
    log.info("%s", results.as_text(result))
    get_current_context()["ti"].xcom_push(results.XCOM_KEY, result)


def _give_up(result: Result) -> NoReturn:
    _leave(result)
    raise AirflowFailException(results.as_text(result)) from None
