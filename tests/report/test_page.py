"""What the page says. tests/servers/test_report_in_browser.py checks how it looks."""

import json
import re
import shutil
from datetime import UTC, date, datetime, timedelta
from html import unescape

import fsspec
import pytest

from nightly_bandit.config.settings import Settings
from nightly_bandit.errors import BanditError
from nightly_bandit.operations.status import read_status
from nightly_bandit.report import refresh_report, write_report
from nightly_bandit.report.page import render
from nightly_bandit.report.timeline import Timeline
from nightly_bandit.report.verdict import concerns
from nightly_bandit.store import Store
from nightly_bandit.store.night_record import Finding
from tests.support import REPOSITORY
from tests.support.nights import MORNING, keep
from tests.support.project import BARE_SOURCES, DAY, ago


@pytest.fixture
def settings(tmp_path):
    return Settings(store={"url": str(tmp_path / "store")})


def verdict(settings, now=MORNING):
    found = concerns(Timeline(Store(settings.store_url)), settings, now)
    return [(each.level, each.headline) for each in found]


def words(html):
    return " ".join(unescape(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", html)).split())


def finding(severity, **more):
    return Finding(cause="some-check", severity=severity, message="Something happened", **more)


@pytest.mark.parametrize(
    ("night", "expected"),
    [
        ({"share": 0.4, "findings": [finding("note"), finding("notify", once=True)]}, []),
        ({"share": 0.41}, [("act", "Exploration went over the cap")]),
        ({"outcome": "held", "error": "why"}, [("act", "The night was held")]),
        ({"outcome": "failed", "error": "why"}, [("act", "The night failed")]),
        ({"guard": "unknown"}, [("look", "The exploration share is unknown")]),
        (
            {"findings": [finding("notify"), finding("page")]},
            [("act", "A check needs action"), ("look", "A check found something")],
        ),
    ],
)
def test_the_verdict_is_of_the_newest_night(settings, night, expected):
    keep(settings, DAY, **night)
    keep(settings, ago(1), share=0.9)

    assert verdict(settings) == expected


def test_a_missed_night_is_never_called_well(settings):
    keep(settings, DAY)

    assert verdict(settings, MORNING + timedelta(hours=23)) == []
    assert verdict(settings, MORNING + timedelta(hours=25)) == [("act", "The nightly job is late")]


def test_a_missing_review_list_is_not_all_well(project):
    keep(project.settings, DAY)
    shutil.rmtree(project.store / "stories")
    assert verdict(project.settings, MORNING) == [("act", "Takedowns are not reaching the app")]


@pytest.mark.slow
def test_a_new_story_that_is_offered_and_not_shown_is_overdue(project):
    project.approve("old", "starved", "young")
    for back, offered in {2: "old", 1: "old,starved", 0: "old,starved,young"}.items():
        project.sql(f"""
            INSERT INTO impressions (impression_id, shown_at, story_id, leader_id, snapshot_id, candidates)
            SELECT i, TIMESTAMP '{ago(back)}' + to_seconds(i * 7), IF(i = 0, split_part('{offered}', ',', -1), 'old'),
                'old', '20260301-0123456789abcdef', '{offered}'
            FROM range(11000) t(i)""")
    project.sql(
        "INSERT INTO finishes SELECT impression_id, shown_at, 1 FROM impressions WHERE impression_id LIKE '%7'"
    )
    started = project.night().started

    assert verdict(project.settings, started) == [("look", "New stories are missing their trial")]
    assert "starved overdue 13 Mar 22,000 1 too few young 14 Mar 11,000" in words(
        render(project.settings, started)
    )


def test_the_days_of_earlier_trouble_are_dated_under_the_verdict(settings):
    keep(settings, ago(9), share=0.7)
    keep(settings, ago(4), outcome="held", error="why")
    keep(settings, ago(3), share=0.5)
    keep(settings, DAY)

    header = words(render(settings, MORNING).partition("</header>")[0])

    assert "All is well" in header
    assert "Exploration went over the cap on 11 Mar, 5 Mar . The night was held on 10 Mar" in header


@pytest.mark.parametrize(
    "stray",
    [date(26, 3, 14), ago(70), date.today() + timedelta(365)],
    ids=["0026", "january", "next year"],
)
def test_a_stray_record_neither_stretches_the_page_nor_hides_the_verdict(settings, stray):
    keep(settings, ago(1))
    keep(settings, DAY, share=0.6)
    before = render(settings, MORNING)

    keep(settings, stray, started=MORNING, outcome="held", error="There are no impressions.")

    assert render(settings, MORNING) == before


def test_the_top_storys_run_goes_back_through_earlier_nights(settings):
    for back in range(20):
        keep(settings, ago(back), names=("b", "a") if back == 17 else ("a", "b"))

    assert "has been on top for 17 days , since 26 Feb" in words(render(settings, MORNING))


@pytest.mark.slow
def test_a_part_of_a_day_that_was_left_out_is_named(project):
    project.fill(days=4).sql(f"""DELETE FROM finishes WHERE finished_at >= '{DAY}'
        AND impression_id IN (SELECT impression_id FROM impressions WHERE device = 'tablet')""")

    record = project.night()

    assert [headline for _, headline in verdict(project.settings, record.started)] == [
        "Part of the logs was left out"
    ]
    page = words(render(project.settings, record.started))
    assert f"did not learn from 14 Mar left out {record.left_out[DAY]}" in page
    assert "tablet" in record.left_out[DAY]


def test_a_suspect_review_read_is_the_verdict(project):
    project.fill(days=1, visits=300).approve(*map(str, range(36)))
    project.sync_stories()
    project.sql("DELETE FROM stories WHERE story_id <> 'a'")

    started = project.night().started

    assert verdict(project.settings, started) == [
        ("act", "The list of approved stories looks wrong")
    ]


def test_a_store_of_format_1_still_has_its_page(settings):
    shutil.copytree(REPOSITORY / "tests/fixtures/format-1/store", settings.store_url)

    page = words(render(settings, datetime(2027, 1, 3, tzinfo=UTC)))

    assert "A rollback is in force" in page
    assert "The live model was stored without titles" in page
    assert "Who holds the slot The top story took" in page


def test_a_failed_rerun_is_reported_and_the_days_figures_stand(settings):
    keep(settings, ago(1), share=0.1)
    keep(settings, DAY, share=0.45)
    keep(settings, DAY, started=MORNING, outcome="failed", error="The warehouse is down.")

    page, status = words(render(settings, MORNING)), read_status(settings)

    assert "The night failed The warehouse is down." in page
    assert "Exploration 45.0% of visits, cap 40%" in page
    assert (status.guard, status.guard_day, status.last_night.outcome) == ("tripped", DAY, "failed")


def test_a_held_night_shows_its_cause_above_the_last_figures_and_weeks_pool_them(settings):
    keep(settings, ago(6), share=0.40004)  # a Sunday
    keep(settings, ago(2), share=0.1)
    keep(settings, ago(1), share=0.3)
    keep(settings, DAY, outcome="held", error="Finishes are missing.")

    page = words(render(settings, MORNING))

    assert "The night was held Finishes are missing. Readers are still served" in page
    assert "The figures below are of Friday 13 March 2026" in page
    assert "Exploration 30.0% of visits" in page
    assert "Over 3 days, readers finished about 25% more stories" in page
    assert "finished 2.2\N{MULTIPLICATION SIGN} as often as random ones" in page
    assert "9 Mar 2 days 40,000 20.0% 10.9% 5.0% 30.0% 2 Mar 1 day" in page
    assert "No record of 3 nights, from 9 Mar. 8 Mar tripped 40.004% of visits" in page


def test_a_night_with_wrong_propensities_gives_no_gain(settings):
    keep(
        settings, DAY, findings=[Finding(cause="propensities", severity="notify", message="Wrong")]
    )

    assert "the logs cannot tell" in words(render(settings, MORNING))


def test_a_night_without_health_figures_still_has_a_page(settings):
    keep(settings, DAY, health={})

    page = words(render(settings, MORNING))

    assert "Exploration 10.0%" in page
    assert "This night has no health figures" in page


def test_logs_that_are_all_random_have_no_policy_to_compare(project):
    project.fill(days=1, visits=300).sql("UPDATE impressions SET random_bucket = TRUE")
    record = project.night()

    page = words(render(project.settings, MORNING))

    assert (
        f"Every show was a random pick, and readers finished {record.finishes / 300:.1%}." in page
    )


def test_the_command_needs_only_the_store_and_shows_a_rollback(project):
    project.fill(days=2, visits=300).configure(
        warehouse=BARE_SOURCES,
        features={"context": []},
    )
    first = project.night(ago(1))
    assert "The exploration share is unknown" in render(project.settings, first.started)
    project.night()
    Store(project.store).snapshots.rollback(first.snapshot)
    (project.folder / "warehouse.duckdb").unlink()

    result = project.command("report", "--json")

    assert json.loads(result.stdout) == {"report": str(project.store / "report.html")}
    page = words((project.store / "report.html").read_text())
    assert f"A rollback is in force. {first.snapshot} stays live" in page
    assert f"{first.snapshot} pinned live" in page
    for missing in (
        "No show was marked as a random pick",
        "needs a progress column",
        "name no stories source",
        "the logs need reader_id",
        "cannot tell what the bandit gains",
    ):
        assert missing in page


def test_the_page_goes_to_a_file_a_folder_or_a_url(settings, tmp_path):
    remote = Settings(store={"url": "memory://reports/store"})

    assert write_report(settings, tmp_path / "new" / "a.html") == f"{tmp_path}/new/a.html"
    assert write_report(settings, tmp_path) == f"{tmp_path}/report.html"
    assert write_report(settings, "memory://reports/b.html") == "memory://reports/b.html"
    assert write_report(remote) == "memory://reports/store/report.html"
    assert "No night has run yet" in (tmp_path / "new" / "a.html").read_text()
    with fsspec.open("memory://reports/store/report.html", "rt") as file:
        assert "No night has run yet" in file.read()


@pytest.mark.parametrize(
    ("name", "fix"), [("data.duckdb", "ends in .html"), ("data.duckdb/a.html", "another path")]
)
def test_a_wrong_path_is_refused_and_loses_nothing(settings, tmp_path, name, fix):
    (tmp_path / "data.duckdb").write_text("rows")

    for path in (tmp_path / name, f"file://{tmp_path}/{name}"):
        with pytest.raises(BanditError, match=fix):
            write_report(settings, path)

    assert (tmp_path / "data.duckdb").read_text() == "rows"


def test_only_a_report_that_is_kept_in_the_store_is_refreshed(settings, tmp_path):
    page = tmp_path / "store" / "report.html"
    keep(settings, ago(1))
    refresh_report(settings)
    assert not page.exists()

    write_report(settings)
    keep(settings, DAY, outcome="held", error="Finishes are missing.")
    refresh_report(settings)

    assert "The night was held" in page.read_text()
