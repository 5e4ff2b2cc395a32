"""Whether a day would be counted as it was before. A checksum costs a fraction of a count."""

import hashlib
import json
from datetime import date
from typing import NamedTuple

from nightly_bandit.warehouse.connection import BadValue, Connection, QueryRefused
from nightly_bandit.warehouse.queries import Queries

COUNT_VERSION = 1  # raise it when Python makes another `DayLog` of the same rows and queries


class Fingerprint(NamedTuple):
    digest: str  # of the day's rows, and of all that decides how they are counted
    impression_rows: int
    finish_rows: int


def take_fingerprint(connection: Connection, queries: Queries, day: date) -> Fingerprint | None:
    """None if there is no checksum to be had. The day is then counted, and not kept."""
    if not (query := queries.checksums(day)):
        return None
    try:
        checksums = connection.row(query)
    except (BadValue, QueryRefused):  # it reads rows, and calls functions, that a count does not
        return None
    inputs = json.dumps([checksums, _method(queries, day)])
    digest = hashlib.sha256(inputs.encode()).hexdigest()[:32]
    return Fingerprint(digest, checksums["impression_rows"], checksums["finish_rows"])


def _method(queries: Queries, day: date) -> list[object]:
    """All but the rows themselves that decides a day's counts."""
    sources = (queries.impressions, queries.finishes)
    sql = queries.counts(day) + queries.render("totals.sql", day)
    for source in sources:
        if source.is_table:  # that of a text file has a new name in each run
            sql = sql.replace(source.relation, source.role)
    return [
        COUNT_VERSION,
        sql,
        # DuckDB gives 90 and 0.90 the same hash.
        [column.type_name for source in sources for column in source.columns.values()],
        queries.settings.features.model_dump(exclude={"story"}),
        queries.numeric(),
        queries.is_reviewed,
    ]
