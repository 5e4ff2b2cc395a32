"""One source and its columns, and the SQL expressions that read them alike on every engine."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from nightly_bandit.errors import SettingsError
from nightly_bandit.warehouse.clock import micros, offsets, stepped
from nightly_bandit.warehouse.engines import Engine

_KINDS = {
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


@dataclass(frozen=True)
class Column:
    name: str  # as the source spells it
    sql: str
    type_name: str

    @property
    def kind(self) -> str:
        return next((k for k, names in _KINDS.items() if re.fullmatch(names, self.type_name)), "")


@dataclass
class Source:
    """In a query file, `{{ source }}` is what follows FROM."""

    role: str  # impressions, finishes or stories
    relation: str
    columns: dict[str, Column]  # by lower-cased name
    engine: Engine
    naive_zone: ZoneInfo
    advice: str = ""  # for when a column is not found
    text_keys: set[str] = field(default_factory=set)  # ids typed otherwise in the other log

    def __str__(self) -> str:
        return self.relation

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
        """The column as text, a number or a truth value; `features.as_text` does the rest."""
        column = self[name]
        if column.kind == "array":
            return self.engine.joined.format(column.sql)
        plain = column.kind in (*NUMERIC, "text", "boolean")
        return column.sql if plain else self.engine.text.format(column.sql)

    def key(self, name: str) -> str:
        """An id to join on: as it is where both logs agree on its type, which is faster."""
        column = self[name]
        if column.kind in ("real", "number") and name in self.text_keys:
            return self.engine.text.format(f"CAST({column.sql} AS DECIMAL(38, 0))")  # 17.0 is 17
        return self.engine.text.format(column.sql) if name in self.text_keys else column.sql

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

    def micros(self, start: datetime, end: datetime) -> str:
        """The row's time in microseconds since 1970, UTC, for rows from `start` to `end`."""
        if self.time.kind == "zoned":
            return self.engine.zoned_micros.format(self.time.sql)
        wall, steps = self.engine.naive_micros.format(self.time.sql), self._offsets(start, end)
        # A time that the clock shows twice is taken as the first.
        changes = [(at + max(old, new), new) for (_, old), (at, new) in pairwise(steps)]
        return f"({wall} - {stepped(wall, [steps[0], *changes])})"

    def during(self, start: datetime, end: datetime) -> str:
        """A filter on the bare column, which an index or a partition can answer."""
        literal, shifts = self.engine.zoned_literal, [timedelta()]
        if self.time.kind == "naive":
            literal, shifts = self.engine.naive_literal, [by for _, by in self._offsets(start, end)]
        low, high = (
            literal.format(f"{moment:%Y-%m-%d %H:%M:%S}")
            for moment in (start + min(shifts), end + max(shifts))
        )
        bounds = f"{self.time.sql} >= {low} AND {self.time.sql} < {high}"
        if len(shifts) == 1:
            return bounds
        return (
            f"{bounds} AND {self.micros(start, end)} BETWEEN {micros(start)} AND {micros(end) - 1}"
        )

    @property
    def is_table(self) -> bool:
        return not self.relation.startswith("(")

    @property
    def time(self) -> Column:
        return self["shown_at" if self.role == "impressions" else "finished_at"]

    def _offsets(self, start: datetime, end: datetime) -> list[tuple[datetime, timedelta]]:
        return offsets(self.naive_zone, start - timedelta(hours=2), end)
