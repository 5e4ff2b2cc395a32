"""From a source in the settings (a table, a SELECT or files) to a checked `Source`."""

import re
from dataclasses import replace
from uuid import uuid4
from zoneinfo import ZoneInfo

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.features import HOUR, RANK
from nightly_bandit.errors import BadData, SettingsError
from nightly_bandit.warehouse.connection import BadValue, Connection, QueryRefused
from nightly_bandit.warehouse.files import FILES_ADVICE, SELECT, Files, files_named
from nightly_bandit.warehouse.source import NUMERIC, TIMES, Column, Source, kind_of
from nightly_bandit.warehouse.templates import render

_READS_TEXT_FILE = re.compile(r"read_(csv|json|ndjson)", re.IGNORECASE)
_NAME_PART = r'[^\W\d][\w$]*|"[^"]+"|`[^`]+`'
_TABLE = re.compile(rf"({_NAME_PART})(\.({_NAME_PART}))*")

_OWN_COLUMNS = {"impression_id", "shown_at", "finished_at", "story_id", "status"}
_CSV_ADVICE = " A CSV file needs UTF-8, a header row, and no quote that is left open."


def open_source(role: str, connection: Connection, settings: Settings) -> Source:
    text: str = getattr(settings.warehouse, role).strip()
    reads_files = connection.engine.reads_files
    files = files_named(text, settings) if reads_files else None
    advice = _CSV_ADVICE if files and files.format == "csv" else ""
    untyped = files is not None and files.format != "parquet"
    try:
        if files:
            source = _describe_files(role, files, connection, settings)
        else:
            source = _describe(role, _relation(text, connection), connection, settings)
        if untyped or (reads_files and not files and _READS_TEXT_FILE.search(text)):
            table = _load_text_file(source, files, connection)
            source = _describe(role, table, connection, settings)
    except (QueryRefused, BadValue) as error:
        if reads_files and not files and not SELECT.match(text):
            advice = FILES_ADVICE
        elif "No files found" in error.cause:
            advice = ""
        raise SettingsError(
            f"Cannot read the {role} source: {error.cause}. Fix warehouse.{role}.{advice}"
        ) from None
    return replace(source, advice=advice, untyped=untyped)


def open_logs(connection: Connection, settings: Settings) -> tuple[Source, Source]:
    impressions = open_source("impressions", connection, settings)
    impressions.require(["impression_id", "shown_at", "story_id"])
    context = [name for name in settings.features.context if name != HOUR]
    impressions.require(context, ", or take it out of features.context")
    candidate = [name for name in settings.features.candidate if name != RANK]
    impressions.require(candidate, ", or take it out of features.candidate")
    finishes = open_source("finishes", connection, settings)
    finishes.require(["finished_at"])
    keys = ["impression_id"]
    if "impression_id" not in finishes and "reader_id" in finishes:
        keys = ["reader_id", "story_id"]
        impressions.require(keys, ", since finishes has no impression_id")
    finishes.require(keys)

    impressions.require_kind("shown_at", TIMES, "a timestamp")
    impressions.require_kind("propensity", NUMERIC, "a number")
    finishes.require_kind("finished_at", TIMES, "a timestamp")
    finishes.require_kind("progress", NUMERIC, "a number")
    text_keys = frozenset(
        key for key in keys if impressions[key].kind != finishes[key].kind or not finishes[key].kind
    )
    return replace(impressions, text_keys=text_keys), replace(finishes, text_keys=text_keys)


def _relation(text: str, connection: Connection) -> str:
    if SELECT.match(text):
        # On lines of its own, so that a closing comment cannot swallow the bracket.
        return "(\n" + re.sub(r";\s*(--[^\n']*\s*)*$", "", text) + "\n)"
    return text if _TABLE.fullmatch(text) else ".".join(map(connection.quote, text.split(".")))


def _describe(role: str, relation: str, connection: Connection, settings: Settings) -> Source:
    zones = (ZoneInfo(settings.warehouse.naive_timezone), settings.zone)
    source = Source(role, relation, {}, connection.engine, *zones)
    for name, type_name in connection.describe(render("columns.sql", source=source)):
        key = name.strip().lower()
        if key not in source or name == key:  # of "ID" and "id", the second is meant
            kind = kind_of(type_name, connection.engine)
            source.columns[key] = Column(name, connection.quote(name), type_name, kind)
    return source


def _describe_files(role: str, files: Files, connection: Connection, settings: Settings) -> Source:
    """A CSV file's header is its first row that names a column of ours."""
    for relation in files.relations:
        source = _describe(role, relation, connection, settings)
        if _OWN_COLUMNS & source.columns.keys():
            return source
    return _describe(role, files.relations[0], connection, settings)


def _load_text_file(source: Source, files: Files | None, connection: Connection) -> str:
    """Parse the file once, into a table in memory, rather than once for each day."""
    database = f"loaded_{uuid4().hex}"
    table = f"{database}.file"
    connection.execute(f"ATTACH ':memory:' AS {database} (READ_WRITE)")
    if files is None:  # the user's SELECT has typed the columns
        connection.execute(f"CREATE TABLE {table} AS FROM {source}")
        return table
    # DuckDB numbers the fields that the header does not name. pandas' row index is the first.
    surplus = [name for name in source.columns if re.fullmatch(r"column0*[1-9]\d*", name)]
    connection.execute(
        render("load_text_file.sql", table=table, file=source, format=files.format, surplus=surplus)
    )
    (batch,) = connection.batches(f"SELECT COUNT(*), COUNT(_fault), MIN(_fault) FROM {table}")
    rows, unreadable, example = (column[0].as_py() for column in batch.columns)
    if not _are_strays(unreadable, rows):
        raise BadData(
            f"Cannot read {unreadable:,} of the {rows:,} rows in the {source.role} file: "
            f"{example}. Fix the file, or set warehouse.{source.role} to a SELECT that converts it."
        )
    connection.execute(f"ALTER TABLE {table} DROP _fault")
    return table


def _are_strays(unreadable: int, rows: int) -> bool:
    """A few unreadable rows are only bad rows. More mean that we have misread the file."""
    return unreadable <= min(rows / 10, max(10, rows / 1000))
