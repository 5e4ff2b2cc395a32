"""What a day's counts tell of bad rows, and what the logs hold."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from nightly_bandit.errors import BadData, BanditError, SettingsError
from nightly_bandit.warehouse import History, Warehouse
from tests.support.every_query import everything_read, fill_every_column
from tests.support.project import DAY, Project, ago

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)


def log_visits(project, visits):
    """Each is a reader, a story, and the minutes from the show to each of its finishes."""
    shows = []
    finishes = []
    for number, (reader, story, delays) in enumerate(visits):
        at = NOON + timedelta(seconds=number)
        key = {"impression_id": str(number)}
        shows.append(key | {"shown_at": at, "story_id": story, "reader_id": reader})
        finishes += [
            key | {"finished_at": at + timedelta(minutes=m), "progress": 1} for m in delays
        ]
    project.insert("impressions", shows)
    project.insert("finishes", finishes)
    return project


def day_log(project, detailed=False):
    with Warehouse(project.settings) as warehouse:
        return warehouse.day_log(DAY, detailed)


def test_heavy_readers_have_rows_of_their_own_and_the_totals_stay_exact(any_project):
    visits = [("fan", "a", [1])] * 3 + [("fan", "b", [])]
    visits += [("bot", f"s{n}", [1]) for n in range(10)]
    visits += [("crawler", "a", [])] * 30
    visits += [("keen", "a", [1])] * 2 + [(None, "a", [1])] * 40 + [("", "a", [1])] * 40
    log = day_log(log_visits(any_project, visits))
    assert np.bincount(log.heavy_reader, log.shows).tolist() == [82, 10, 30, 4]
    assert np.bincount(log.heavy_reader, log.finishes).tolist() == [82, 10, 0, 3]


def test_finishes_before_the_show_and_past_the_wait_are_told_apart(any_project):
    delays = [[-8], [31], [-1, 5, 40], [-1, 40], [-2, -1], [30], []]
    log = day_log(log_visits(any_project, [(None, "a", each) for each in delays]))
    assert (log.finishes.sum(), log.early.sum(), log.late.sum()) == (2, 2, 2)
    assert log.bad_rows["finishes_without_impression"] == 0


def test_a_finish_keyed_by_reader_and_stamped_before_the_show_is_early_too(any_project):
    source = """SELECT reader_id, story_id, finished_at FROM finishes AS f
        JOIN impressions AS i ON i.impression_id = f.impression_id"""
    log_visits(any_project, [("r1", "a", [-8]), ("r2", "a", [5]), ("r3", "a", [-31])])
    log = day_log(any_project.configure(warehouse={"finishes": source}))
    assert (log.finishes.sum(), log.early.sum()) == (1, 1)
    assert log.bad_rows["finishes_without_impression"] == 1


def test_a_slate_under_one_id_is_marked_and_a_retry_is_not(any_project):
    rows = [
        ("1", "a", "hi"),
        ("1", "b", "hi"),
        ("2", "c", "hi"),
        ("2", "c", "hi"),
        ("3", "d", "hi"),
        ("3", "d", None),
    ]
    any_project.insert(
        "impressions",
        [{"impression_id": i, "shown_at": NOON, "story_id": s, "language": x} for i, s, x in rows],
    )
    log = day_log(any_project)
    assert log[log.conflicting].story.values == ["a"]
    assert (log.bad_rows["repeated_impressions"], log.bad_rows["conflicting_repeats"]) == (3, 2)


@pytest.mark.slow
def test_every_query_gives_the_same_on_postgresql(project, postgres, tmp_path):
    other = Project(tmp_path / "other", postgres.create_database())
    ours, theirs = (
        everything_read(fill_every_column(each).settings, each.store) for each in (project, other)
    )
    assert ours == theirs


def test_junk_values_and_thousands_of_cities_are_read(project):
    genres = ",".join(f"g{n}" for n in range(600))
    project.fill(days=1).sql(
        f"""UPDATE impressions SET language = 'junk' || rowid WHERE rowid < 501;
        UPDATE impressions SET genre = '{genres}' WHERE rowid = 0;
        UPDATE impressions SET device = 'city' || HASH(rowid) % 3000"""
    )
    assert day_log(project).shows.sum() == 3000


def test_ids_in_a_feature_on_one_day_cost_only_that_day(project):
    project.fill(days=2).sql(
        f"UPDATE impressions SET device = impression_id WHERE shown_at < '{DAY}'"
    )
    with Warehouse(project.settings) as warehouse:
        days = History(warehouse).read([DAY, ago(1)], detailed={DAY})
        warehouse.require_no_id_features()
    assert "device has 3,000 distinct values" in str(days[ago(1)])
    assert days[DAY].shows.sum() == 3000

    project.sql("UPDATE impressions SET device = impression_id")
    with Warehouse(project.settings) as warehouse, pytest.raises(SettingsError, match="like an id"):
        warehouse.require_no_id_features()


def test_only_a_bad_value_may_cost_just_its_day(postgres_project):
    def read(expression):
        source = f"""SELECT impression_id, shown_at,
            CASE WHEN shown_at < '{DAY} 00:00Z' THEN {expression} ELSE 1 END AS story_id FROM impressions"""
        postgres_project.configure(warehouse={"impressions": source}, features={"context": []})
        with Warehouse(postgres_project.settings) as warehouse:
            return History(warehouse).read([DAY, ago(1)])

    postgres_project.fill(days=2, visits=10).sql(
        """CREATE FUNCTION fail(state TEXT) RETURNS INT LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'it failed' USING ERRCODE = state; END $$"""
    )
    assert isinstance(read("CAST(story_id AS INT)")[ago(1)], BadData)
    for state, retried in [("57014", True), ("XX000", True), ("42501", False)]:
        with pytest.raises(BanditError, match="it failed") as failure:
            read(f"fail('{state}')")
        assert failure.value.retryable == retried


def test_a_value_that_duckdb_cannot_convert_is_a_fault_of_its_day(project):
    source = "SELECT * REPLACE (CAST(story_id AS INT) AS story_id) FROM impressions"
    project.fill(days=1, visits=10).configure(warehouse={"impressions": source})
    with pytest.raises(BadData, match="Could not convert string"):
        day_log(project)


def test_stray_times_do_not_move_the_span_of_the_logs(any_project):
    any_project.fill(days=2, visits=200)
    yesterday = datetime.now(UTC) - timedelta(days=2)
    strays = [datetime(year, 1, 5, tzinfo=UTC) for year in (26, 1970, 2024, 2131, 9999)]
    rows = [
        {"impression_id": "x", "shown_at": at, "story_id": "a"} for at in (*strays, yesterday, None)
    ]
    any_project.insert("impressions", rows)
    with Warehouse(any_project.settings) as warehouse:
        assert str(warehouse.logged_span()) == "from 2026-03-13 to 2026-03-14"
        assert warehouse.newest_day() == DAY
        assert warehouse.undated_rows(DAY)["impressions_without_times"] == 1


def test_an_empty_source_has_no_span(project):
    with Warehouse(project.settings) as warehouse:
        assert (warehouse.logged_span(), warehouse.newest_day()) == (None, None)


def test_rows_are_counted_by_local_hour(any_project):
    log_visits(any_project, [(None, "a", [29, 30]), (None, "a", [])])
    with Warehouse(any_project.configure(timezone="Asia/Kolkata").settings) as warehouse:
        rows = warehouse.hourly_rows([DAY, ago(7)])
    shows, finishes = rows[DAY]
    assert (shows[17], shows.sum(), finishes[17], finishes[18]) == (2, 2, 1, 1)
    assert not np.any(rows[ago(7)])


def test_a_select_can_name_the_dates_that_a_query_needs(any_project):
    source = """SELECT * FROM impressions
        WHERE CAST(shown_at AT TIME ZONE 'UTC' AS DATE) BETWEEN '{{ first_date }}' AND '{{last_date}}'"""
    any_project.fill(days=3, visits=100).configure(timezone="Asia/Kolkata")
    whole = day_log(any_project).counts.digest
    assert day_log(any_project.configure(warehouse={"impressions": source})).counts.digest == whole
    with Warehouse(any_project.settings) as warehouse:
        assert "BETWEEN '2026-03-13' AND '2026-03-15'" in warehouse.counts_sql(DAY, detailed=False)
        assert warehouse.logged_span().first == date(2026, 3, 12)


def test_connect_args_reach_the_driver(postgres_project, monkeypatch):
    monkeypatch.setenv("NIGHTLY_BANDIT_WAREHOUSE__CONNECT_ARGS", '{"application_name": "seven"}')
    with Warehouse(postgres_project.settings) as warehouse:
        name = warehouse.connection.row("SELECT LENGTH(CURRENT_SETTING('application_name')) AS n")
    assert name == {"n": 5}
