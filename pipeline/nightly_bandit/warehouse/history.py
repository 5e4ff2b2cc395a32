"""The one cache of days, so that a backfill or an evaluation counts each day once."""

from collections.abc import Callable, Collection, Iterable
from datetime import date

from nightly_bandit.config.days import window_of
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.data.limits import IdsAsFeature
from nightly_bandit.errors import BadData, SettingsError
from nightly_bandit.quality.faults import Accepted
from nightly_bandit.quality.window import Days, Window, judge
from nightly_bandit.store import Store
from nightly_bandit.store.day_logs import DayLogs
from nightly_bandit.warehouse.reader import Warehouse

Progress = Callable[[str], None]


def quietly(_: str) -> None:
    """The `Progress` of a caller who is not watching."""


class History:
    """What a call returns never depends on earlier calls; only how long it takes does."""

    def __init__(
        self,
        warehouse: Warehouse,
        accepted: Accepted | None = None,
        progress: Progress = quietly,
        counted: Days | None = None,
        kept: DayLogs | None = None,
    ) -> None:
        """`accepted` faults pass the data checks. `counted` days came from another worker."""
        self.warehouse = warehouse
        self.settings = warehouse.settings
        self.accepted: Accepted = accepted or {}
        self.progress = progress
        self._kept = kept
        self._days = dict(counted or {})
        self._detailed: set[date] = set()

    @staticmethod
    def of(warehouse: Warehouse, store: Store, progress: Progress = quietly) -> "History":
        """With the faults that the store has accepted, and the days that it has kept."""
        return History(warehouse, store.records.accepted(), progress, kept=DayLogs(store.files))

    def read(self, days: Iterable[date], detailed: Collection[date] = ()) -> Days:
        """Each of `days`. The `detailed` ones are also split by leader and snapshot."""
        days = list(dict.fromkeys(days))
        lack_detail = set(detailed) - self._detailed
        wanted = [day for day in days if day not in self._days or day in lack_detail]
        if wanted:
            logs = self.warehouse.day_logs(wanted, detailed, self._kept)
            for day, log in zip(wanted, logs, strict=True):
                self.progress(f"Counted {day}")
                self._days[day] = log
            self._detailed |= lack_detail.intersection(wanted)
        found = {day: self._days[day] for day in days}
        if detailed:
            _require_no_id_feature(found)
        return found

    def logs(self, days: Iterable[date]) -> list[DayLog]:
        """Those of `days` that can be read and have impressions."""
        found = self.read(days).values()
        return [log for log in found if not isinstance(log, BadData) and len(log.shows)]

    def window(self, last: date) -> Window:
        return judge(self.read(window_of(last, self.settings)), self.accepted)

    def forget(self, before: date) -> None:
        """Frees memory."""
        self._days = {day: log for day, log in self._days.items() if day >= before}
        self._detailed &= self._days.keys()


def _require_no_id_feature(days: Days) -> None:
    """Ids in a feature on some days are a fault of those days; on all, one of the settings."""
    logged = [log for log in days.values() if isinstance(log, BadData) or len(log.shows)]
    if logged and all(isinstance(log, IdsAsFeature) for log in logged):
        raise SettingsError(str(logged[0]))
