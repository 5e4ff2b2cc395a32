"""The figures that each night keeps for the report and for `stories`."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from nightly_bandit.config.redaction import redact
from nightly_bandit.errors import BadData, BanditError
from nightly_bandit.night.logs import Logs
from nightly_bandit.night.metrics.calibration import calibration
from nightly_bandit.night.metrics.catalogue import measure_exposure, trials, unoffered
from nightly_bandit.night.metrics.first_pick import first_pick
from nightly_bandit.night.metrics.ledger import build_ledger
from nightly_bandit.night.metrics.offers import count_offers
from nightly_bandit.night.metrics.readers import returned, starts
from nightly_bandit.night.metrics.repeats import repeats, repeats_cost_finishes
from nightly_bandit.night.metrics.traffic import concentration, leaders
from nightly_bandit.store import Store
from nightly_bandit.store.figures import Health, Rate
from nightly_bandit.store.ledger import Ledger, Ledgers
from nightly_bandit.store.night_record import Finding
from nightly_bandit.warehouse import Warehouse

Questions = Mapping[str, Callable[[Warehouse], Any]]  # by what each counts


class Metrics(NamedTuple):
    health: dict[str, Any]  # a `Health`, for the night's record
    ledger: Ledger | None  # kept beside the snapshot
    findings: list[Finding]


def measure(logs: Logs, warehouse: Warehouse, store: Store) -> Metrics:
    health = Health(policy=Rate(), bucket=Rate())
    window = logs.window.logs
    if not window:
        return Metrics(health.model_dump(mode="json"), None, [])
    log = logs.today
    questions: Questions = {"offers": partial(count_offers, window), **_about_the_day(logs)}
    answers, findings = _ask(questions, warehouse, logs)
    exposure = measure_exposure(logs, answers.get("offers"))
    ledger = build_ledger(exposure, logs, Ledgers(store.files).newest_before(logs.day))

    if len(log.shows):
        sound = window[-1] if window[-1].day == logs.day else None
        bucket = Rate(hits=log.bucket_finishes.sum(), of=log.bucket_shows.sum())
        health = Health(
            policy=Rate(hits=log.finishes.sum() - bucket.hits, of=log.shows.sum() - bucket.of),
            bucket=bucket,
            calibration=calibration(sound or log, store.snapshots, logs.stories.features),
            leaders=leaders(log, logs.settings.features),
            concentration=concentration(window if sound else [*window, log]),
            trials=trials(exposure),
            unoffered=None if logs.stories.review.approved is None else unoffered(exposure),
            starts=answers.get("starts"),
            returned=answers.get("returning readers"),
            repeats=answers.get("repeats"),
            first_pick=answers.get("the ranker's firsts"),
        )
    findings += repeats_cost_finishes(health.repeats, logs)
    return Metrics(health.model_dump(mode="json"), ledger, findings)


def _about_the_day(logs: Logs) -> Questions:
    if not len(logs.today.shows):
        return {}
    return {
        "repeats": partial(repeats, logs),  # the slowest, so it starts first
        "the ranker's firsts": partial(first_pick, logs.day),
        "starts": partial(starts, logs.today),
        "returning readers": partial(returned, logs.today),
    }


def _ask(
    questions: Questions, warehouse: Warehouse, logs: Logs
) -> tuple[dict[str, Any], list[Finding]]:
    """A query that fails loses only its own figure."""
    with suppress(BanditError):  # each question meets it again
        warehouse.require_logs()  # before the threads, which would each open the sources
    with ThreadPoolExecutor(warehouse.connection.engine.queries_beside_fit) as pool:
        asked = {what: pool.submit(question, warehouse) for what, question in questions.items()}
    answers = {}
    findings = []
    for what, answer in asked.items():
        try:
            answers[what] = answer.result()
        except BanditError as error:
            findings.append(_unanswered(what, error, logs))
    return answers, findings


def _unanswered(what: str, error: BanditError, logs: Logs) -> Finding:
    """An unreadable day also fails the queries that span it, and has had its own alert."""
    known = any(isinstance(day, BadData) for day in logs.days.values())
    return Finding(
        cause="inspection",
        severity="note" if known else "notify",
        message=redact(f"Could not count {what} on {logs.day}: {error}", logs.settings),
    )
