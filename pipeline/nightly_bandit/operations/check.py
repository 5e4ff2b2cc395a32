"""What `check` tries. It publishes nothing, and goes on past a failure to find the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import islice
from typing import Literal
from uuid import uuid4

from croniter import CroniterError, croniter

from nightly_bandit.alerts.routes import Delivery, Route, deliver, every_route
from nightly_bandit.alerts.wording import Message
from nightly_bandit.config.days import last_complete_day
from nightly_bandit.config.redaction import redact
from nightly_bandit.config.settings import Settings
from nightly_bandit.data.features import RANK
from nightly_bandit.data.given import only_of_the_shown
from nightly_bandit.errors import BadData, BanditError, SettingsError
from nightly_bandit.quality.statuses import none_approved
from nightly_bandit.store import Store
from nightly_bandit.warehouse import Warehouse
from nightly_bandit.warehouse.selftest import verify_engine
from nightly_bandit.warehouse.stories import DEFAULT_STORY_FEATURES

_PRESETS = {"@quarterly": "0 0 1 */3 *"}  # Airflow's one preset that croniter lacks
_CANDIDATE_COLUMNS = ("candidates", "candidate_features")
_COST_OF_ABSENCE = {
    "leader_id": "the guard works out each leader from the night before's model",
    "candidates": "the model cannot learn how far to trust the ranker's order, evaluation cannot "
    "tell what was on offer, and without leader_id too the guard can only infer its share",
    "propensity": "evaluation cannot weight visits, and a wrong context in the app goes unnoticed",
    "random_bucket": "there is no unbiased baseline, and no alert on doing worse than random",
    "snapshot_id": "alerts cannot name the snapshot, and an app on a stale one goes unnoticed",
    "variant": "a partial rollout cannot be compared with the old rule",
    "reader_id": "the report has no figures on readers or repeats, one reader's many visits cannot "
    "be set aside, and a rollout that is split by reader gets no verdict",
}


@dataclass(frozen=True)
class Result:
    subject: str
    outcome: Literal["ok", "note", "failed"]
    detail: str
    exit_code: int = 0


def check_all(settings: Settings, send_test_alert: bool) -> Iterator[Result]:
    def attempt(subject: str, trial: Callable[[], Iterator[str]]) -> list[Result]:
        """A trial yields what it found, and then any notes."""
        try:
            found, *notes = trial()
        except BanditError as error:
            return [Result(subject, "failed", redact(str(error), settings), error.exit_code)]
        return [Result(subject, "ok", found), *(Result(subject, "note", note) for note in notes)]

    yield from attempt("settings", partial(_settings, settings))
    airflow = settings.airflow
    if airflow.warehouse_connection or airflow.alert_connections or airflow.notify_connections:
        yield Result("settings", "note", "only the DAG reads Airflow Connections: none is tried")
    yield from (engine := attempt("warehouse", partial(_engine, settings)))
    if engine[0].outcome == "ok":
        with Warehouse(settings) as warehouse:
            yield from attempt("logs", partial(_logs, warehouse))
            yield from attempt("stories", partial(_stories, warehouse))
    yield from attempt("store", partial(_store, settings))
    for route in every_route(settings):
        yield from attempt("alerts", partial(_route, route, settings, send_test_alert))
    if send_test_alert and not every_route(settings):
        yield Result("alerts", "failed", "Set alerts.urls: there is no route to test.", 2)
    elif not settings.alerts.urls and not airflow.alert_connections:
        yield Result("alerts", "note", "alerts.urls is empty, so nothing pages anyone")


def _settings(settings: Settings) -> Iterator[str]:
    schedule = settings.airflow.schedule
    try:
        cron = croniter(_PRESETS.get(schedule, schedule), datetime.now(settings.zone))
        first = cron.get_next(datetime)
    except (CroniterError, ValueError) as error:
        raise SettingsError(
            f"airflow.schedule {schedule!r} is not a cron string that ever fires, such as "
            f"'0 2 * * *': {str(error).rstrip('.')}."
        ) from None
    yield f"days are in {settings.timezone}; the schedule next fires at {first:%Y-%m-%d %H:%M}"


def _engine(settings: Settings) -> Iterator[str]:
    verify_engine(settings)
    with Warehouse(settings) as warehouse:
        yield f"{warehouse.connection.label} gives the known answers on built-in rows"


def _logs(warehouse: Warehouse) -> Iterator[str]:
    finishes = warehouse.logs[1]
    warehouse.require_no_id_features()
    present = [name for name in _COST_OF_ABSENCE if warehouse.has(name)]
    yield f"every required column is there; optional ones: {', '.join(present) or 'none'}"
    yield from (
        f"no {name}: {why}" for name, why in _COST_OF_ABSENCE.items() if name not in present
    )
    if "progress" not in finishes:
        yield "no progress: every finishes row counts, whatever reward.min_progress says"
    if "impression_id" not in finishes:
        yield "no impression_id in finishes: each goes to the reader's latest show of the story"
    for kind, count in warehouse.undated_rows().items():
        if count:
            yield f"{count:,} {kind.replace('_', ' ')}"
    if day := warehouse.newest_day():
        if day < last_complete_day(warehouse.settings):
            yield f"the impressions end on {day}, so `run` needs `--day {day}` or newer logs"
        yield from _candidate_features(warehouse, day)
    else:
        yield "there are no impressions yet"


def _candidate_features(warehouse: Warehouse, day: date) -> Iterator[str]:
    """Notes on each one that the newest day's rows leave empty."""
    names = [name for name in warehouse.settings.features.candidate if name != RANK]
    batches = list(islice(warehouse.visits(day, _CANDIDATE_COLUMNS), 1)) if names else []
    for visits in batches:
        for name in names:
            if name not in visits.shown or set(visits.shown[name].tolist()) <= {None}:
                yield f"{name} is empty on {day}, so the model learns nothing from it"
            elif only_of_the_shown(visits, name).all():
                yield (
                    f"candidate_features lacks {name} on {day}: the model learns from it, but "
                    "propensities cannot be recomputed, and evaluation goes without it"
                )


def _stories(warehouse: Warehouse) -> Iterator[str]:
    if (table := warehouse.stories()) is None:
        yield "no source is set"
        yield "every story may be shown, and a new one starts with no story features"
        return
    if not table.approved:
        raise BadData(none_approved(table.statuses))
    yield f"{len(table.approved):,} of {len(table.features):,} are approved"
    features = next(iter(table.features.values()))
    absent = [name for name in DEFAULT_STORY_FEATURES if name not in features]
    if absent and warehouse.settings.features.story is None:
        yield f"no {', '.join(absent)}: a new story starts with less from stories like it"
    if unnamed := [n for n, of in (("title", table.titles), ("author", table.authors)) if not of]:
        yield f"no {', '.join(unnamed)}: the report and `stories` cannot name stories or writers"


def _store(settings: Settings) -> Iterator[str]:
    store = Store(settings.store_url)
    probe = f"work/check-{uuid4().hex}"
    store.files.write(probe, b"check")
    store.files.read(probe)
    store.files.remove(probe)
    store.reviews.newest()
    if live := store.snapshots.live_id():
        store.snapshots.load(live)
    yield f"{store.files.label} can be written and read; live snapshot: {live or 'none yet'}"


def _route(route: Route, settings: Settings, send: bool) -> Iterator[str]:
    name = f"{route.label} ({route.service().service_name})"
    if not send:
        yield f"{name} is a valid URL; --send-test-alert tries it"
        return
    body = "Sent by `nightly-bandit check`. Nothing is wrong. If it opened an incident, close it."
    message = Message("info", f"nightly-bandit-test-{uuid4().hex}", "Test alert", body)
    for failure in deliver([Delivery(route, message)], settings):
        raise failure
    yield f"{name} took a test alert"
