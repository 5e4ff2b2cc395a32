"""The counts, on every engine, against the definitions."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nightly_bandit.errors import BanditError, SettingsError
from nightly_bandit.warehouse import Warehouse
from nightly_bandit.warehouse.engines.duckdb import DuckDB
from nightly_bandit.warehouse.selftest import verify_engine
from tests.support import REPOSITORY
from tests.support.oracle import awkward_case, extracted
from tests.support.project import DAY, ago

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)


def minutes(number):
    return timedelta(minutes=number)


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
def test_every_count_equals_a_row_by_row_calculation(any_project, seed):
    case = awkward_case(seed)
    case.load(any_project)
    assert extracted(any_project.settings, case.day) == case.expected()


def test_the_engine_passes_its_built_in_rows(any_project):
    assert verify_engine(any_project.settings) is None


def test_a_weak_checksum_fails_the_self_test(project, monkeypatch):
    monkeypatch.setattr(DuckDB, "row_hash", "HASH(CONCAT({}))")
    with pytest.raises(BanditError, match="the same checksum"):
        verify_engine(project.settings)


@pytest.mark.parametrize(("finished", "reward"), [(20, 1), (31, 0)])
def test_a_finish_after_midnight_belongs_to_the_day_of_the_show(project, finished, reward):
    shown = datetime(2026, 3, 14, 23, 50, tzinfo=UTC)
    project.insert("impressions", [{"impression_id": "1", "shown_at": shown, "story_id": "a"}])
    project.insert(
        "finishes",
        [{"impression_id": "1", "finished_at": shown + minutes(finished), "progress": 1}],
    )
    assert [tally.total() for tally in extracted(project.settings, DAY)] == [1, reward]
    assert [tally.total() for tally in extracted(project.settings, ago(-1))] == [0, 0]


@pytest.mark.parametrize(
    ("shown_type", "finished_type", "shown_id", "finished_id"),
    [
        ("BIGINT", "TEXT", 7, "7"),
        ("INTEGER", "BIGINT", 7, 7),
        ("TEXT", "FLOAT8", "7", 7.0),
        ("UUID", "TEXT", str(UUID(int=255)), str(UUID(int=255))),
        ("UUID", "UUID", str(UUID(int=255)), str(UUID(int=255))),
    ],
)
def test_ids_are_compared_as_text(any_project, shown_type, finished_type, shown_id, finished_id):
    any_project.sql(
        f"""CREATE TABLE i (impression_id {shown_type}, shown_at TIMESTAMPTZ, story_id {shown_type});
        CREATE TABLE f (impression_id {finished_type}, finished_at TIMESTAMPTZ)"""
    )
    any_project.insert("i", [{"impression_id": shown_id, "shown_at": NOON, "story_id": shown_id}])
    any_project.insert("f", [{"impression_id": finished_id, "finished_at": NOON}])
    any_project.configure(warehouse={"impressions": "i", "finishes": "f"}, features={"context": []})
    assert extracted(any_project.settings, DAY) == ({(str(shown_id),): 1}, {(str(shown_id),): 1})


def test_awkward_names_types_and_sources_stay_text(any_project):
    any_project.sql(
        """CREATE SCHEMA app;
        CREATE TABLE app."Shown Log" ("Impression_ID" INT, "Shown_At" TIMESTAMP, "STORY_ID" TEXT,
            "Tier ""x"" %s :y" NUMERIC, "Paid" BOOLEAN, "भाषा" TEXT[], "order" INT, "Candidates" INT[]);
        INSERT INTO app."Shown Log"
        VALUES (1, '2026-03-14 12:00', '007', 2.50, TRUE, ARRAY['हिंदी', 'O''X'], 3, ARRAY[7, 8]);
        CREATE TABLE app.reads (id INT, moment TIMESTAMPTZ, part REAL, note TEXT);
        INSERT INTO app.reads VALUES (1, '2026-03-14 12:01:00+00', 0.7, '100% :done {{ x }}')"""
    )
    any_project.configure(
        warehouse={
            "impressions": "app.Shown Log",
            "finishes": "-- the reader\nSELECT id AS impression_id, moment AS finished_at, "
            "part AS progress FROM app.reads WHERE note LIKE '100% :done {{ x }}'; -- that is all",
        },
        features={"context": ['tier "x" %s :y', "paid", "भाषा", "order"], "multi_valued": ["भाषा"]},
    )
    cell = ("007", ("2.5",), ("true",), ("o'x", "हिंदी"), ("3",))
    assert extracted(any_project.settings, DAY) == ({cell: 1}, {cell: 1})  # a 32-bit 0.7 counts
    with Warehouse(any_project.settings) as warehouse:
        (visits,) = warehouse.visits(DAY)
    assert visits.candidates.at(0) == ("7", "8")


def test_bad_rows_are_counted(any_project):
    shown = [
        ("1", "a", 0.5),
        ("1", "a", 0.5),
        ("2", "a", 0),
        ("2", "b", 1.2),
        (None, "a", 1),
        ("3", None, 1),
        ("4", "a", None),
    ]
    any_project.insert(
        "impressions",
        [
            {"impression_id": i, "shown_at": NOON, "story_id": s, "propensity": p}
            for i, s, p in shown
        ],
    )
    read = [("1", float("nan")), ("2", 1.0), ("9", 1.0), (None, 1.0), ("4", -1.0)]
    any_project.insert(
        "finishes", [{"impression_id": i, "finished_at": NOON, "progress": p} for i, p in read]
    )
    assert [tally.total() for tally in extracted(any_project.settings, DAY)] == [3, 1]
    with Warehouse(any_project.settings) as warehouse:
        assert warehouse.day_log(DAY).bad_rows == {
            "impressions_without_ids": 2,
            "impressions_without_story": 1,
            "finishes_without_ids": 1,
            "finishes_before_show": 0,
            "finishes_past_wait": 0,
            "repeated_impressions": 2,
            "conflicting_repeats": 1,
            "finishes_without_impression": 2,
            "bad_progress": 2,
            "bad_propensities": 3,
        }


def test_only_stories_approved_in_every_row_are_approved(any_project):
    rows = [
        ("a", " Approved "),
        ("b", "approved"),
        ("b", "rejected"),
        ("c", None),
        (None, "approved"),
    ]
    any_project.insert(
        "stories", [{"story_id": s, "status": status, "length": float("nan")} for s, status in rows]
    )
    with Warehouse(any_project.settings) as warehouse:
        table = warehouse.stories()
    assert (table.approved, table.rows) == ({"a"}, 5)
    assert table.statuses == {"a": {"Approved"}, "b": {"approved", "rejected"}, "c": {""}}
    assert table.features["a"] == {"language": None, "genre": None, "length": None}


def test_titles_and_authors_are_kept_apart_from_the_features(project):
    project.insert("stories", [{"story_id": "a", "title": "=कथा", "author": None}])
    with Warehouse(project.settings) as warehouse:
        table = warehouse.stories()
    assert (table.titles, table.authors) == ({"a": "=कथा"}, {})
    assert list(table.features["a"]) == ["language", "genre", "length"]


def test_a_numeric_nan_does_not_stop_a_takedown(postgres_project):
    postgres_project.sql("ALTER TABLE stories ALTER length TYPE NUMERIC")
    postgres_project.sql(
        "INSERT INTO stories (story_id, status, length) VALUES ('a', 'approved', 'NaN'), ('b', 'rejected', 2.5)"
    )
    with Warehouse(postgres_project.settings) as warehouse:
        assert [story["length"] for story in warehouse.stories().features.values()] == [None, 2.5]


def test_a_select_does_not_follow_the_machine_zone(project):
    source = "SELECT * REPLACE (CAST(STRFTIME(shown_at AT TIME ZONE 'UTC', '%c') AS TIMESTAMPTZ) AS shown_at) FROM impressions"
    project.fill(days=1).configure(warehouse={"impressions": source})
    assert "3,000, of which" in project.command("run", "--day", DAY, TZ="Asia/Tokyo").stdout


def test_a_source_cannot_write(postgres_project):
    postgres_project.fill(days=1).sql("CREATE SEQUENCE counter")
    source = "SELECT * FROM impressions WHERE NEXTVAL('counter') > 0"
    with pytest.raises(BanditError, match="read-only"):
        extracted(postgres_project.configure(warehouse={"impressions": source}).settings, DAY)


def test_a_reader_id_as_a_feature_is_refused_by_name(project):
    project.fill(days=1).sql("UPDATE impressions SET reader_id = impression_id")
    with pytest.raises(SettingsError, match="reader_id has 3,000 distinct values"):
        project.configure(features={"context": ["language", "reader_id"]}).night()


def test_with_the_indexes_a_year_of_history_is_not_scanned(postgres_project):
    postgres_project.sql(
        """INSERT INTO impressions (impression_id, shown_at, story_id)
        SELECT n, TIMESTAMPTZ '2025-03-20' + n * INTERVAL '5 minutes', 'a' FROM GENERATE_SERIES(1, 105000) n;
        INSERT INTO finishes SELECT impression_id, shown_at, 1 FROM impressions;"""
        + (REPOSITORY / "sql" / "indexes.sql").read_text()
        + "ANALYZE"
    )
    with Warehouse(postgres_project.settings) as warehouse:
        queries = [
            warehouse.counts_sql(DAY, detailed=True),
            warehouse.sql("totals.sql", DAY),
            warehouse.activity_sql([DAY]),
        ]
    for query in queries:
        plan = str(postgres_project.sql(f"EXPLAIN {query}"))
        assert "impressions_shown_at" in plan and "finishes_finished_at" in plan
        assert "Seq Scan" not in plan
