"""Proving an engine: the real counts query, over a few built-in rows with known answers."""

from collections import Counter
from collections.abc import Callable
from datetime import date, datetime, timedelta

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.errors import BadData, BanditError, SettingsError, WarehouseError
from nightly_bandit.warehouse.connection import Connection, QueryRefused
from nightly_bandit.warehouse.engines import Engine
from nightly_bandit.warehouse.reader import Warehouse

_DAY = date(2026, 11, 1)  # 25 hours long in St John's, 2:30 and then 3:30 behind UTC
_NAIVE_ZONE = "Asia/Kolkata"
_NAIVE_OFFSET = timedelta(hours=5, minutes=30)

# Times are UTC. Each impression has the candidates a and b, and the genres of `_GENRES`.
_IMPRESSIONS = [
    ("early", "2026-11-01 02:29:59.999", "a"),  # still the day before
    ("first", "2026-11-01 02:30:00", "a"),
    ("again", "2026-11-01 03:45:00", "b"),  # 01:15, and an hour later 01:15 again
    ("again", "2026-11-01 09:00:00", "a"),
    ("twice", "2026-11-01 04:45:00", "b"),
    ("short", "2026-11-01 15:30:00", "a"),
    ("final", "2026-11-02 03:29:59.999", "b"),  # the day's last millisecond
    ("after", "2026-11-02 03:30:00", "b"),
]
_FINISHES = [
    ("first", "2026-11-01 03:00:00", 0.7),  # just enough, just in time
    ("again", "2026-11-01 04:15:00.001", 1.0),  # a millisecond late
    ("twice", "2026-11-01 04:44:00", 1.0),  # before the show
    ("twice", "2026-11-01 04:50:00", 0.8),
    ("twice", "2026-11-01 04:55:00", 1.0),
    ("short", "2026-11-01 15:40:00", 0.69),
    ("final", "2026-11-02 03:40:00", 0.9),  # after midnight
]
_GENRES = ("myth", "o'x")

# Tables that a weak checksum takes for each other.
_NULL = "NULLIF('a', 'a')"
_NEARLY_EQUAL = [
    [(1, "'a'", "'b'"), (2, "''", "'c'")],
    [(1, "'a'", "'c'"), (2, "''", "'b'")],
    [(2, "'a'", "'b'"), (1, "''", "'c'")],
    [(1, "'ab'", "''"), (2, "''", "'c'")],
    [(1, "'a'", "'b'"), (2, _NULL, "'c'")],
    [(1, "'a'", "'b'"), (2, "'c'", _NULL)],
    [(1, "'a'", "'b'"), *3 * [(2, "''", "'c'")]],
]

_EXPECTED = {
    "shows by hour": {0: 1, 1: 2, 12: 1, 23: 1},
    "finishes by hour": {0: 1, 1: 1, 23: 1},
    "booleans": {("true",): 2, ("false",): 3},
    "the random bucket": 2,
    "arrays": {_GENRES: 5},
    "ranks": {1.0: 2, 2.0: 3},
    "repeated ids": 1,
    "late finishes": 1,
}


def verify_engine(settings: Settings) -> None:
    """Reads no table. Raises unless the engine is right on times with and without a zone."""
    with Warehouse(settings) as configured:
        connection = configured.connection
        engine = connection.engine
        _verify_counts(connection, "with a zone", lambda at: engine.zoned_literal.format(_ms(at)))
        if engine.naive_literal != engine.zoned_literal:
            _verify_counts(
                connection,
                "without a zone",
                lambda at: engine.naive_literal.format(_ms(at + _NAIVE_OFFSET)),
            )
        _verify_checksum(connection)
        _verify_refusal(connection)


def _verify_counts(connection: Connection, times: str, literal: Callable[[datetime], str]) -> None:
    try:
        log = Warehouse(_trial_settings(connection.engine, literal), connection).day_log(_DAY)
    except (BadData, SettingsError, QueryRefused) as error:
        raise BanditError(f"{connection.label} cannot run our query. {error}") from None
    found = _facts(log)
    if wrong := [name for name, expected in _EXPECTED.items() if found[name] != expected]:
        raise BanditError(
            f"{connection.label} gives wrong counts for the built-in rows with times {times} "
            f"({', '.join(wrong)}), so do not rely on it. docs/warehouse.md says where an engine's "
            "expressions are defined."
        )


def _verify_checksum(connection: Connection) -> None:
    if not (checksum := connection.engine.checksum("micros", ["one", "two"])):
        return

    def of(rows: list[tuple[int, str, str]]) -> str:
        selects = (f"SELECT {at} AS micros, {one} AS one, {two} AS two" for at, one, two in rows)
        return f"SELECT {checksum} AS summed FROM ({' UNION ALL '.join(selects)}) AS trial"

    try:
        sums = {connection.row(of(rows))["summed"] for rows in _NEARLY_EQUAL}
    except QueryRefused:  # then no day is kept, which costs only time
        return
    if len(sums) < len(_NEARLY_EQUAL):
        raise BanditError(
            f"{connection.label} gives different rows the same checksum, so a night could miss "
            "corrected logs. docs/warehouse.md says where an engine's expressions are defined."
        )


def _verify_refusal(connection: Connection) -> None:
    try:
        connection.describe("SELECT no_such_column FROM (SELECT 1 AS one) AS one_row")
    except QueryRefused:
        return
    except (BadData, WarehouseError):
        pass
    raise BanditError(
        f"A query that {connection.label} refuses is not recognised as refused, so a mistake in a "
        "source would pass for an outage. docs/warehouse.md says where an engine's errors are read."
    )


def _facts(log: DayLog) -> dict[str, object]:
    def totals(keys: list[object], counts: list[int]) -> Counter[object]:
        return Counter(key for key, count in zip(keys, counts, strict=True) for _ in range(count))

    shows = log.shows.tolist()
    return {
        "shows by hour": totals(log.hour.tolist(), shows),
        "finishes by hour": totals(log.hour.tolist(), log.finishes.tolist()),
        "booleans": totals(list(log.contexts["paid"].tolist()), shows),
        "the random bucket": log.bucket_shows.sum(),
        "arrays": totals(list(log.contexts["genre"].tolist()), shows),
        "ranks": totals(list(log.shown["rank"].tolist()), shows),
        "repeated ids": log.bad_rows["conflicting_repeats"],
        "late finishes": log.late.sum(),
    }


def _trial_settings(engine: Engine, literal: Callable[[datetime], str]) -> Settings:
    def select(rows: list[tuple[str, str, str]], time: str, third: str) -> str:
        return " UNION ALL ".join(
            f"SELECT '{id_}' AS impression_id, {literal(datetime.fromisoformat(at))} AS {time}, "
            f"{value} AS {third}"
            for id_, at, value in rows
        )

    def array(*texts: str) -> str:
        return engine.array_literal.format(", ".join(map(engine.literal, texts)))

    shown = [(id_, at, engine.literal(story)) for id_, at, story in _IMPRESSIONS]
    is_a = "CASE WHEN story_id = 'a' THEN TRUE ELSE FALSE END"
    sources = {
        "impressions": f"SELECT shown.*, {is_a} AS paid, {is_a} AS random_bucket, "
        f"{array(*_GENRES)} AS genre, {array('a', 'b')} AS candidates, "
        "impression_id AS reader_id, 'a' AS leader_id "
        f"FROM ({select(shown, 'shown_at', 'story_id')}) AS shown",
        "finishes": select(
            [(id_, at, str(part)) for id_, at, part in _FINISHES], "finished_at", "progress"
        ),
        "naive_timezone": _NAIVE_ZONE,
    }
    return Settings.model_validate(
        {
            "timezone": "America/St_Johns",
            "warehouse": sources,
            "features": {"context": ["paid", "genre"]},
        }
    )


def _ms(moment: datetime) -> str:
    return moment.isoformat(" ", "milliseconds")
