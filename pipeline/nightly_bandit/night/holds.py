"""When a night publishes nothing, and how `--accept-data` lifts that."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from nightly_bandit.config.days import last_complete_day
from nightly_bandit.errors import BadData, DayRefused, StoreError
from nightly_bandit.night.landing import still_missing
from nightly_bandit.night.logs import Logs
from nightly_bandit.quality.checks import CHECKS
from nightly_bandit.quality.days import EMPTY
from nightly_bandit.quality.faults import EVERYONE, Fault
from nightly_bandit.store import Store
from nightly_bandit.warehouse import Warehouse
from nightly_bandit.warehouse.activity import Span

_NEXT_TO_NOTHING = 0.1  # of the finishes of the live model's best day, in a whole window
_PLENTY = 20_000  # finishes; with as many, the live model need not be read


class Held(BadData):
    def __init__(self, day: date, why: str, fix: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(
            f"Night {day} is held: {why}. The live snapshot stays. {fix} Then run the day again; "
            f"if the logs are right, use `run --day {day} --accept-data`."
        )
        self.faults = faults


def require_logged(warehouse: Warehouse, day: date) -> None:
    """An empty day from before the logs begin is a typing error."""
    if span := logs_beginning_after(warehouse, day):
        raise DayRefused(f"{day} is before the logs begin: the source has impressions {span}.")


def logs_beginning_after(warehouse: Warehouse, day: date) -> Span | None:
    """Never for last night: if that is empty, someone must hear of it."""
    with suppress(BadData):  # counting the day meets it again
        if day < last_complete_day(warehouse.settings) and not warehouse.has_impressions(day):
            span = warehouse.logged_span()
            return span if span and day < span.first else None
    return None


def require_sound(logs: Logs, warehouse: Warehouse) -> None:
    """Hold the night if too little of its own day is sound, or the day has not landed."""
    day = logs.today.day
    if cause := _holding_fault(logs, warehouse):
        others = [f for f in logs.window.faults_on(day) if f.message != cause.message]
        faults = [cause, *(fault for fault in others if not fault.minor)]
        why = "; ".join(fault.message for fault in faults)
        fixes = dict.fromkeys(CHECKS[fault.check].fix for fault in faults)
        raise Held(day, why, " ".join(fixes), faults)
    if day in logs.window.left_out:
        span = warehouse.logged_span()
        why = f"{EMPTY} on that day, and the source has {f'them {span}' if span else 'none'}"
        fix = "Check the loader, and the time column's unit and zone."
        if span and span.last < day:
            fix = f"If these logs are an old export, use `run --day {span.last}`. {fix}"
        raise Held(day, why, fix)


def require_enough(logs: Logs, store: Store) -> None:
    """A model from next to nothing never replaces a good one, as after a long outage."""
    finishes = sum(int(log.finishes.sum()) for log in logs.window.logs)
    if finishes >= _PLENTY or (logs.accept_data and finishes):
        return
    published = store.snapshots.publications()
    if not published or published[-1].day > logs.day:
        return
    with suppress(StoreError):  # a damaged snapshot is no good one
        days = store.snapshots.load(published[-1].snapshot_id).window["days"].values()
        before = [counted["finishes"] for counted in days]
        if finishes < _NEXT_TO_NOTHING * max(before, default=0):
            why = (
                f"its whole window has {finishes:,} finishes to learn from, where the snapshot "
                f"of {published[-1].day} had {sum(before):,}"
            )
            raise Held(logs.day, why, "Check that logging has really resumed.")


def accept(logs: Logs, warehouse: Warehouse) -> Logs:
    """Accept what holds the night, and nothing else. If nothing does, accept the day's faults."""
    logs = replace(logs, accept_data=True)
    cause = _holding_fault(logs, warehouse)
    if not cause:
        return logs.accepting(logs.window.faults_on(logs.day))
    while cause:
        logs = logs.accepting([cause])
        cause = _holding_fault(logs, warehouse)
    return logs


def _holding_fault(logs: Logs, warehouse: Warehouse) -> Fault | None:
    faults = [fault for fault in logs.window.faults_on(logs.day) if not fault.minor]
    if logs.day not in logs.window.left_out:
        faults = [fault for fault in faults if _reaches_midnight(fault)]
        if faults and not still_missing(warehouse, logs.day):
            return None
    worst = max(faults, key=lambda fault: fault.left_out, default=None)
    return worst and replace(worst, held=True)


def _reaches_midnight(fault: Fault) -> bool:
    """As when a log is still being loaded."""
    return fault.where.segment == EVERYONE and fault.where.end == 24 and fault.where.start > 0
