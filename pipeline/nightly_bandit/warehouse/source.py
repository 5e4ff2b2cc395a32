"""One source and its columns, and the SQL expressions that read them the same on every engine."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from nightly_bandit.errors import SettingsError
from nightly_bandit.warehouse.clock import micros, offsets, stepped
from nightly_bandit.warehouse.engines import Engine

# The kinds of column that the queries tell apart, by the name of the type.
KINDS = {
    "array": r".*\]|array.*",
    "zoned": r"timestamp.*with time zone|timestamptz.*",
    "naive": r"timestamp.*",
    "integer": r"u?(tiny|small|big)?int(eger|64)?",
    "real": r"real",
    "number": r"double.*|float.*|decimal.*|numeric.*",
    "boolean": r"bool.*",
    "text": r"varchar.*|text|character varying|string",
    "uuid": r"uuid",
}
NUMERIC = ("integer", "real", "number")
TIMES = ("zoned", "naive")

ALL_TIME = (date(1900, 1, 2), date(2262, 1, 1))  # what every engine's timestamps can hold
_BOUND = re.compile(r"\{\{ *(first|last)_date *\}\}")


def kind_of(type_name: str, engine: Engine) -> str:
    """Empty for any other type, which is read as text."""
    patterns = (*engine.kinds.items(), *KINDS.items())
    return next((kind for kind, names in patterns if re.fullmatch(names, type_name)), "")


@dataclass(frozen=True)
class Column:
    name: str  # as the source spells it
    sql: str
    type_name: str
    kind: str


@dataclass(frozen=True)
class Source:
    """In a query file, `{{ source }}` is what follows FROM."""

    role: str  # impressions, finishes or stories
    relation: str
    columns: dict[str, Column]  # by lower-cased name
    engine: Engine
    naive_zone: ZoneInfo  # of its timestamps that have none
    day_zone: ZoneInfo
    advice: str = ""  # for when a column is not found
    untyped: bool = False  # a text file, in which a number is text too
    text_keys: frozenset[str] = frozenset()  # ids typed otherwise in the other log
    dates: tuple[date, date] = ALL_TIME  # for a SELECT that names `first_date` and `last_date`

    def __str__(self) -> str:
        bounds = dict(zip(("first", "last"), self.dates, strict=True))
        return _BOUND.sub(lambda found: str(bounds[found[1]]), self.relation) + " AS source_rows"

    def within(self, start: datetime, end: datetime) -> "Source":
        """The source for a query of those times, whichever zone its partitions are dated in."""
        zones = (UTC, self.naive_zone, self.day_zone)
        first = min(start.astimezone(zone).date() for zone in zones)
        last = max((end - timedelta.resolution).astimezone(zone).date() for zone in zones)
        return replace(self, dates=(first, last))

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.columns

    def __getitem__(self, name: str) -> Column:
        return self.columns[name.lower()]

    def require(self, names: list[str], hint: str = "") -> None:
        if missing := [name for name in names if name not in self]:
            found = ", ".join(column.name for column in list(self.columns.values())[:30])
            raise SettingsError(
                f"The {self.role} source has no column {', '.join(missing)} (it has {found}). "
                f"Set warehouse.{self.role} to a SELECT that yields it{hint}.{self.advice}"
            )

    def require_kind(self, name: str, kinds: tuple[str, ...], wanted: str) -> None:
        if name in self and self[name].kind not in kinds:
            raise SettingsError(
                f"{name} in the {self.role} source is {self[name].type_name}, not {wanted}. "
                f"Set warehouse.{self.role} to a SELECT that converts it."
            )

    def value(self, name: str) -> str:
        """The column as text or as a number; `features.as_text` does the rest."""
        column = self[name]
        if column.kind in NUMERIC:
            return column.sql
        return self.text(name)

    def text(self, name: str) -> str:
        column = self[name]
        match column.kind:
            case "text":
                return column.sql
            case "array":
                return self.engine.joined.format(column.sql)
            case "boolean":  # not every engine can cast one
                return f"CASE WHEN {column.sql} THEN 'true' WHEN NOT {column.sql} THEN 'false' END"
            case "real" | "number":  # as an id: 17.0 is 17
                finite = f"CASE WHEN ABS({column.sql}) < 1e37 THEN {column.sql} END"
                return self.engine.text.format(self.engine.whole.format(finite))
        return self.engine.text.format(column.sql)

    def number(self, name: str) -> str:
        """The column as a 64-bit float, or null where it holds no number."""
        if self[name].kind in NUMERIC:
            return self.engine.double.format(self[name].sql)
        return self.engine.number_or_null.format(self.text(name))

    def key(self, name: str) -> str:
        """An id to join on: as it is where both logs agree on its type, which is faster."""
        return self.text(name) if name in self.text_keys else self[name].sql

    def present(self, name: str) -> str:
        column = self[name]
        return f"{column.sql} <> ''" if column.kind == "text" else f"{column.sql} IS NOT NULL"

    def is_true(self, name: str) -> str:
        column = self[name]
        if column.kind == "boolean":
            return column.sql
        if column.kind in NUMERIC:
            return f"{column.sql} = 1"
        return f"LOWER({self.value(name)}) IN ('true', 't', 'yes', 'y', '1', '1.0')"

    def checksum(self, names: Iterable[str]) -> str | None:
        """Of the rows' times and those of these columns that exist, if the engine has one."""
        columns = [self.value(name) for name in dict.fromkeys(names) if name in self]
        return self.engine.checksum(self.clock_micros, columns)

    @property
    def clock_micros(self) -> str:
        """The row's time in microseconds since 1970; as if in UTC, where it has no zone."""
        zoned = self.time.kind == "zoned"
        return (self.engine.zoned_micros if zoned else self.engine.naive_micros).format(
            self.time.sql
        )

    def micros(self, start: datetime, end: datetime) -> str:
        """The row's time in microseconds since 1970, UTC, for rows from `start` to `end`."""
        clock = self.clock_micros
        if self.time.kind == "zoned":
            return clock
        steps = self._offsets(start, end)
        # A time that the clock shows twice is taken as the first.
        changes = [(at + max(old, new), new) for (_, old), (at, new) in pairwise(steps)]
        return f"({clock} - {stepped(clock, [steps[0], *changes])})"

    def during(self, start: datetime, end: datetime) -> str:
        """A filter on the bare column, which an index or a partition can answer."""
        if self.time.kind == "zoned":
            return self.clock_between(start, end)
        shifts = [offset for _, offset in self._offsets(start, end)]
        bounds = self.clock_between(start + min(shifts), end + max(shifts))
        if len(shifts) == 1:
            return bounds
        exact = f"{self.micros(start, end)} BETWEEN {micros(start)} AND {micros(end) - 1}"
        return f"{bounds} AND {exact}"

    def clock_between(self, start: date, end: date) -> str:
        zoned = self.time.kind == "zoned"
        literal = self.engine.zoned_literal if zoned else self.engine.naive_literal
        low, high = (literal.format(f"{moment:%Y-%m-%d %H:%M:%S}") for moment in (start, end))
        return f"{self.time.sql} >= {low} AND {self.time.sql} < {high}"

    @property
    def is_table(self) -> bool:
        return not self.relation.startswith("(")

    @property
    def time(self) -> Column:
        return self["shown_at" if self.role == "impressions" else "finished_at"]

    def _offsets(self, start: datetime, end: datetime) -> list[tuple[datetime, timedelta]]:
        return offsets(self.naive_zone, start - timedelta(hours=2), end)
