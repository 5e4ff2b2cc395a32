"""A night reuses earlier nights' counts, and its result is as if it had not."""

import dataclasses

import pytest

from nightly_bandit.store import Store
from nightly_bandit.store.day_logs import DayLogs, pack, unpack
from nightly_bandit.warehouse import History, Warehouse
from nightly_bandit.warehouse.counting import DayCount
from tests.support.every_query import fill_every_column
from tests.support.project import DAY, ago

# Each changes what is counted on the day before `DAY`, and none the number of rows.
EDITS = [
    "UPDATE impressions SET impression_id = 'x' WHERE impression_id LIKE '%-_9'",
    "UPDATE impressions SET shown_at = shown_at + INTERVAL '1 hour' WHERE impression_id LIKE '%-22'",
    "UPDATE impressions SET story_id = 'q' WHERE impression_id LIKE '%-23'",
    "UPDATE impressions SET language = NULL WHERE impression_id LIKE '%-24'",
    "UPDATE impressions SET genre = 'poem' WHERE impression_id LIKE '%-25'",
    "UPDATE impressions SET device = 'tv' WHERE impression_id LIKE '%-26'",
    "UPDATE impressions SET candidates = 'y,z,' || candidates WHERE impression_id LIKE '%-27'",
    "UPDATE impressions SET propensity = 2 WHERE impression_id LIKE '%-28'",
    "UPDATE impressions SET leader_id = NULL WHERE impression_id LIKE '%-20'",
    "UPDATE impressions SET random_bucket = TRUE WHERE impression_id LIKE '%-31'",
    "UPDATE impressions SET snapshot_id = 's' WHERE impression_id LIKE '%-32'",
    "UPDATE impressions SET score = 0 WHERE impression_id LIKE '%-33'",
    "UPDATE impressions SET seen = 9 WHERE impression_id LIKE '%-34'",
    "UPDATE impressions SET reader_id = 'bot' WHERE impression_id LIKE '%-35'",
    "UPDATE impressions SET language = device, device = language WHERE impression_id LIKE '%-37'",
    # Two rows trade a value, so every column holds what it held.
    "UPDATE impressions SET device = CASE WHEN device = 'tv' THEN 'car' ELSE 'tv' END"
    " WHERE impression_id LIKE '%-26' OR impression_id LIKE '%-38'",
    "UPDATE impressions SET device = CASE WHEN device = 'tv' THEN 'car' ELSE 'tv' END"
    " WHERE impression_id LIKE '%-26' OR impression_id LIKE '%-38'",
    "UPDATE finishes SET progress = 0.1 WHERE impression_id LIKE '%1'",
    "UPDATE finishes SET impression_id = 'y' WHERE impression_id LIKE '%2'",
    "UPDATE finishes SET finished_at = finished_at + INTERVAL '1 hour' WHERE impression_id LIKE '%3'",
]


def plain(value):
    if dataclasses.is_dataclass(value) and not hasattr(value, "tolist"):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items() if name != "fingerprint"}
    return value.tolist() if hasattr(value, "tolist") else value


def afresh(project, day):
    with Warehouse(project.settings) as warehouse:
        return plain(History(warehouse).read([day])[day])


def read_and_keep(project, day):
    with project.history() as history:
        log = history.read([day])[day]
    DayLogs(Store(project.store).files).keep([log], since=day)
    return plain(log)


def kept_days(project):
    return sorted(file.name[:10] for file in (project.store / "counts").iterdir())


@pytest.fixture
def counted(monkeypatch):
    """The days that the warehouse is asked to count."""
    days = []
    count = DayCount.log

    def noted(*arguments):
        log = count(*arguments)
        days.append(log.day)
        return log

    monkeypatch.setattr(DayCount, "log", noted)
    return days


def test_a_day_is_stored_whole(project):
    with Warehouse(fill_every_column(project).settings) as warehouse:
        log = warehouse.day_log(DAY, detailed=True)
    assert log.heavy_reader.any() and log.conflicting.any() and any(log.bad_rows.values())
    assert plain(unpack(pack(log))) == plain(log)


def test_the_next_night_counts_only_its_own_day(any_project, counted):
    fill_every_column(any_project).configure(model={"window_days": 3})
    any_project.night(ago(1))
    counted.clear()
    record = any_project.night()
    assert counted == [DAY]
    assert read_and_keep(any_project, ago(1)) == afresh(any_project, ago(1))

    elsewhere = any_project.configure(store={"url": "another-store"}).night()
    assert (record.snapshot, record.bad_rows) == (elsewhere.snapshot, elsewhere.bad_rows)


def test_a_text_file_is_not_counted_again(project, counted):
    project.fill(days=2, visits=300).configure(model={"window_days": 2})
    for table in ("impressions", "finishes"):
        project.sql(f"COPY {table} TO '{project.folder / table}.csv'")
        project.configure(warehouse={table: f"{table}.csv"})
    project.night()
    counted.clear()
    project.night()
    assert counted == [DAY]


def test_any_change_to_the_rows_is_seen(any_project):
    before = read_and_keep(fill_every_column(any_project), ago(1))
    for edit in EDITS:
        any_project.sql(edit)
        after = read_and_keep(any_project, ago(1))
        assert after != before, edit
        before = after
    assert before == afresh(any_project, ago(1))
    assert kept_days(any_project) == [str(ago(1))]


def test_a_mended_scale_of_progress_is_seen(project):
    project.fill(days=1, visits=300).configure(warehouse={"finishes": "ends"})
    view = "CREATE OR REPLACE VIEW ends AS SELECT impression_id, finished_at, {} AS progress FROM finishes"
    project.sql(view.format("50"))
    assert any(read_and_keep(project, DAY)["finishes"])
    project.sql(view.format("0.50"))
    assert not any(read_and_keep(project, DAY)["finishes"])


def test_null_is_told_from_empty_text(any_project):
    ends = "SELECT finished_at, reader_id, story_id FROM finishes JOIN impressions USING (impression_id)"
    any_project.fill(days=1, visits=300).sql(
        f"UPDATE impressions SET reader_id = ''; CREATE TABLE ends AS {ends}"
    )
    any_project.configure(warehouse={"finishes": "ends"})
    before = read_and_keep(any_project, DAY)
    any_project.sql("UPDATE impressions SET reader_id = NULL")
    assert before != read_and_keep(any_project, DAY) == afresh(any_project, DAY)


def test_a_row_that_only_the_checksum_reads_does_not_hold_the_night(any_project):
    any_project.fill(days=1, visits=300).sql(
        "UPDATE impressions SET variant = '1';"
        "UPDATE impressions SET story_id = '', variant = '' WHERE impression_id LIKE '%-7'"
    )
    any_project.configure(
        warehouse={"impressions": "SELECT *, CAST(variant AS INTEGER) AS tier FROM impressions"},
        features={"context": ["tier"]},
    )
    assert any_project.night().impressions == 299


def test_a_night_keeps_the_ranks_that_a_later_one_would_count(project):
    """In a partial roll-out, the old rule passes over a story just often enough to tell."""
    project.fill(days=1, visits=2000).configure(features={"context": [], "multi_valued": []})
    project.sql(
        f"""UPDATE impressions SET random_bucket = impression_id LIKE '%7';
        INSERT INTO impressions (impression_id, shown_at, story_id, candidates)
        SELECT 'old' || n, TIMESTAMPTZ '{DAY} 00:00:00+00' + TO_SECONDS(172.8 * n), 'a',
            IF(n % 42 = 0, 'x,a,b,c,d', 'a,b,c,d')
        FROM RANGE(500) AS numbers(n)"""
    )
    project.night()
    assert read_and_keep(project, DAY) == afresh(project, DAY)


def test_a_show_after_midnight_takes_its_finish_from_a_kept_day(project):
    project.configure(
        warehouse={"finishes": "SELECT 'r' AS reader_id, 'a' AS story_id, * FROM ends"}
    )
    project.sql(
        f"""CREATE TABLE ends AS SELECT TIMESTAMPTZ '{DAY} 00:10:00+00' AS finished_at;
        INSERT INTO impressions (impression_id, shown_at, story_id, reader_id)
            VALUES ('1', '{ago(1)} 23:55:00+00', 'a', 'r')"""
    )
    assert read_and_keep(project, ago(1))["finishes"] == [1]
    project.sql(
        f"""INSERT INTO impressions (impression_id, shown_at, story_id, reader_id)
            VALUES ('2', '{DAY} 00:05:00+00', 'a', 'r')"""
    )
    assert read_and_keep(project, ago(1))["finishes"] == [0]


@pytest.mark.parametrize(
    "change",
    [
        {"timezone": "UTC"},
        {"reward": {"min_progress": 0.95}},
        {"reward": {"wait_minutes": 1}},
        {"features": {"multi_valued": []}},
        {"features": {"context": ["language"], "multi_valued": []}},
        {"features": {"candidate": ["score"]}},
    ],
    ids=str,
)
def test_other_settings_count_again(project, change):
    before = read_and_keep(fill_every_column(project), ago(1))
    project.configure(**change)
    assert before != read_and_keep(project, ago(1)) == afresh(project, ago(1))


def test_a_day_counted_in_the_middle_of_a_reload_is_not_kept(postgres_project, monkeypatch):
    project = postgres_project.fill(days=1, visits=300)
    count = DayCount.log

    def during_a_reload(*arguments):
        project.sql("CREATE TABLE aside AS SELECT * FROM finishes; DELETE FROM finishes")
        log = count(*arguments)
        project.sql("INSERT INTO finishes SELECT * FROM aside")
        return log

    with monkeypatch.context() as patched:
        patched.setattr(DayCount, "log", during_a_reload)
        assert not any(read_and_keep(project, DAY)["finishes"])
    assert any(read_and_keep(project, DAY)["finishes"])


def test_a_damaged_file_costs_only_time(project):
    sound = read_and_keep(project.fill(days=1, visits=300), DAY)
    (file,) = (project.store / "counts").iterdir()
    whole = file.read_bytes()
    logs = DayLogs(Store(project.store).files)
    for place in range(0, len(whole), 3):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        found = logs.find(DAY, file.stem.partition("_")[2])
        assert found is None or plain(found) == sound
    file.write_bytes(whole[:100])
    assert read_and_keep(project, DAY) == sound


def test_old_days_are_dropped_but_a_backfill_leaves_later_ones(project):
    project.fill(days=1, last=ago(30), visits=300).fill(days=1, visits=300)
    project.configure(model={"window_days": 1}).night()
    project.night(ago(30))
    assert kept_days(project) == [str(ago(30)), str(DAY)]
    project.night()
    assert kept_days(project) == [str(DAY)]


def test_a_night_publishes_though_its_counts_cannot_be_kept(project, caplog):
    project.fill(days=1, visits=300).store.mkdir()
    (project.store / "counts").write_text("in the way")
    assert project.night().live
    assert "The counts were not kept" in caplog.text
