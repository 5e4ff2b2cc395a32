"""Proving an engine: the real counts query, over a few built-in rows with known answers."""

from collections import Counter
from datetime import date

from nightly_bandit.errors import BanditError, WarehouseError
from nightly_bandit.settings import Settings
from nightly_bandit.warehouse.reader import Warehouse

_DAY = date(2026, 11, 1)  # 25 hours long in St John's, 2:30 and then 3:30 behind UTC
_IMPRESSIONS = [
    ("early", "2026-11-01 02:29:59", "a"),  # still the day before
    ("first", "2026-11-01 02:30:00", "a"),
    ("again", "2026-11-01 03:45:00", "b"),  # 01:15, and an hour later 01:15 again
    ("again", "2026-11-01 09:00:00", "a"),
    ("twice", "2026-11-01 04:45:00", "b"),
    ("short", "2026-11-01 15:30:00", "a"),
    ("final", "2026-11-02 03:29:59", "b"),
    ("after", "2026-11-02 03:30:00", "b"),
]
_FINISHES = [
    ("first", "2026-11-01 03:00:00", 0.7),  # just enough, just in time
    ("again", "2026-11-01 04:15:01", 1.0),  # a second late
    ("twice", "2026-11-01 04:44:00", 1.0),  # before the show
    ("twice", "2026-11-01 04:50:00", 0.8),
    ("twice", "2026-11-01 04:55:00", 1.0),
    ("short", "2026-11-01 15:40:00", 0.69),
    ("final", "2026-11-02 03:40:00", 0.9),  # after midnight
]
_SHOWS = {("a", 0): 1, ("b", 1): 2, ("a", 12): 1, ("b", 23): 1}  # by story and local hour
_FINISHED = {("a", 0): 1, ("b", 1): 1, ("b", 23): 1}


def verify_engine(settings: Settings) -> None:
    """Reads no table. Raises unless the engine is right on times with and without a zone."""
    with Warehouse(settings) as probe:
        engine, label = probe.connection.engine, probe.connection.label
    for literal in (engine.zoned_literal, engine.naive_literal):
        impressions = " UNION ALL ".join(
            f"SELECT '{id_}' AS impression_id, {literal.format(at)} AS shown_at, '{story}' AS story_id"
            for id_, at, story in _IMPRESSIONS
        )
        finishes = " UNION ALL ".join(
            f"SELECT '{id_}' AS impression_id, {literal.format(at)} AS finished_at, {part} AS progress"
            for id_, at, part in _FINISHES
        )
        sources = {"url": settings.warehouse.url, "impressions": impressions, "finishes": finishes}
        trial = Settings.model_validate(
            {"timezone": "America/St_Johns", "warehouse": sources, "features": {"context": []}}
        )
        update = {
            name: getattr(trial, name) for name in ("timezone", "warehouse", "features", "reward")
        }
        with Warehouse(settings.model_copy(update=update), probe.connection) as warehouse:
            try:
                log = warehouse.day_log(_DAY)
            except WarehouseError:
                raise
            except BanditError as error:
                raise BanditError(f"{label} cannot run the counts query. {error}") from None
        cells = list(zip(log.story.tolist(), log.hour.tolist(), strict=True))
        shows, finished = (
            +Counter(dict(zip(cells, column.tolist(), strict=True)))
            for column in (log.shows, log.finishes)
        )
        if (shows, finished) != (_SHOWS, _FINISHED):
            raise BanditError(
                f"{label} gives wrong counts for the built-in rows, so do not rely on it. "
                "docs/warehouse.md says where an engine's expressions are defined."
            )
