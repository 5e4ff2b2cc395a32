"""Writing down how a night ended."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta

from nightly_bandit.config.redaction import explain, redact
from nightly_bandit.config.settings import Settings
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.errors import BadData, StoreError, WarehouseError
from nightly_bandit.night import faults
from nightly_bandit.night.findings import Inspection
from nightly_bandit.night.findings.review import findings_without_a_night
from nightly_bandit.night.holds import Held
from nightly_bandit.night.logs import Logs
from nightly_bandit.quality.faults import Fault
from nightly_bandit.store import Publication, Store
from nightly_bandit.store.day_logs import DayLogs
from nightly_bandit.store.ledger import Ledgers
from nightly_bandit.store.night_record import GuardResult, NightRecord

_KEPT_PAST_WINDOW = 16  # days; `evaluate` reads two weeks and the window before them

log = logging.getLogger("nightly_bandit")


def record_night(
    store: Store,
    logs: Logs,
    publication: Publication,
    exploration: GuardResult,
    inspection: Inspection,
) -> NightRecord:
    found = [fault for fault in logs.window.faults_on(logs.day) if not fault.minor]
    lasting: list[Fault] = []
    with _only_warn("Earlier nights' faults were not followed up"):
        lasting = faults.still_lasting(logs, store.records.open_faults(before=logs.day))
        accepted = logs.accepted.get(logs.day)
        if logs.accept_data and accepted is not None and not any(f.held for f in accepted):
            store.records.accept(logs.day, [*accepted, *lasting])
            lasting = []
    record = NightRecord(
        day=logs.day,
        started=publication.started,
        outcome="published",
        impressions=int(logs.today.shows.sum()),
        finishes=int(logs.today.finishes.sum()),
        exploration_share=exploration.share,
        guard=exploration.verdict,
        snapshot=publication.snapshot_id,
        live=store.snapshots.live_id() == publication.snapshot_id,
        exploration=exploration,
        left_out=faults.left_out(logs),
        faults=logs.window.faults,
        open_faults=[*found, *lasting],
        bad_rows=inspection.bad_rows,
        findings=[*faults.findings(logs, lasting), *inspection.findings],
        health=inspection.health,
    )
    if inspection.ledger:
        with _only_warn("The stories' figures were not stored"):
            Ledgers(store.files).write(publication.snapshot_id, inspection.ledger)
    with _only_warn("The night's record was not stored"):
        store.records.write(record)
    with _only_warn("The counts were not kept, so the next night will take longer"):
        counted = [each for each in logs.days.values() if isinstance(each, DayLog)]
        kept_days = logs.settings.model.window_days + _KEPT_PAST_WINDOW
        DayLogs(store.files).keep(counted, since=logs.day - timedelta(kept_days))
    return record


def record_failure(settings: Settings, day: date, error: BaseException | str) -> NightRecord:
    """The record of a night that published nothing. It is stored if the store allows."""
    logs_may_be_read = not isinstance(error, WarehouseError | str)
    record = NightRecord(
        day=day,
        started=datetime.now(UTC),
        outcome="held" if isinstance(error, BadData) else "failed",
        error=redact(error, settings) if isinstance(error, str) else explain(error, settings),
        findings=findings_without_a_night(settings, day) if logs_may_be_read else [],
    )
    with _only_warn("The night's record was not stored"):
        records = Store(settings.store_url).records
        if isinstance(error, Held):
            # A held day cannot show that an earlier fault is over.
            still_open = [*records.open_faults(before=day), *error.faults]
            newest = {(fault.check, fault.where): fault for fault in still_open}
            update = {"faults": list(error.faults), "open_faults": list(newest.values())}
            record = record.model_copy(update=update)
        records.write(record)
    return record


@contextmanager
def _only_warn(what: str) -> Iterator[None]:
    """The night's outcome stands whatever the store does, and on-call must still hear of it."""
    try:
        yield
    except StoreError as error:
        log.warning("%s. %s", what, error)
