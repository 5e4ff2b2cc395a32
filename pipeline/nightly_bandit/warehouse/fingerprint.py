"""Whether a day would be counted as it was before. A checksum costs a fraction of a count."""

import hashlib
import json
from datetime import date
from typing import NamedTuple

from nightly_bandit.warehouse.connection import Connection
from nightly_bandit.warehouse.queries import Queries

COUNT_VERSION = 1  # raise it when Python makes another `DayLog` of the same rows and queries


class Fingerprint(NamedTuple):
    digest: str  # of the day's rows, and of all that decides how they are counted
    log_rows: int  # impressions and finishes


def take_fingerprint(connection: Connection, queries: Queries, day: date) -> Fingerprint | None:
    """None if the engine has no checksum."""
    if not (query := queries.checksums(day)):
        return None
    checksums = connection.row(query)
    impressions = queries.impressions
    sql = queries.counts(day) + queries.render("totals.sql", day)
    for source in (impressions, queries.finishes):
        sql = sql.replace(source.relation, source.role)  # a text file's table has no fixed name
    features = queries.settings.features
    inputs = [
        COUNT_VERSION,
        checksums,
        sql,
        features.model_dump(exclude={"story"}),
        queries.numeric(),
        queries.is_reviewed,
    ]
    digest = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    return Fingerprint(digest[:32], checksums["log_rows"])
