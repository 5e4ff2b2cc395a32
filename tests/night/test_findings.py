"""An app that misbehaves is noticed in its logs."""

from datetime import UTC, datetime, time, timedelta

import pytest

from nightly_bandit import Policy
from nightly_bandit.store import Publication, Store
from tests.support.project import DAY, STORIES, ago, ordinary_day
from tests.support.simulated import in_turn, log_ranked_day

TODAY = f"shown_at >= '{DAY}'"


def at(day, hour):
    return datetime.combine(day, time(hour), UTC)


def findings(project):
    return {finding.cause: finding for finding in project.night().findings}


@pytest.mark.parametrize(
    ("refreshed", "pinned", "stale"), [(3, False, False), (23, False, True), (23, True, False)]
)
def test_an_app_that_stays_on_a_replaced_snapshot_is_noticed(project, refreshed, pinned, stale):
    old, new = f"20260312-{'a' * 16}", f"20260313-{'b' * 16}"
    snapshots = Store(project.store).snapshots
    snapshots.publish(Publication(ago(2), at(ago(1), 2), old))
    snapshots.publish(Publication(ago(1), at(DAY, 2), new))
    if pinned:
        snapshots.files.write(f"pins/20260314T030000000000Z_{old}", b"")
    project.fill(days=1).sql(
        f"UPDATE impressions SET snapshot_id = IF(HOUR(shown_at) < {refreshed}, '{old}', '{new}')"
    )
    assert list(findings(project)) == ["stale-snapshot"] * stale


@pytest.mark.parametrize(
    ("column", "cause"), [("snapshot_id", "no-snapshot-id"), ("random_bucket", "no-random-bucket")]
)
def test_a_column_that_the_app_stops_filling_is_noticed(project, column, cause):
    project.fill().sql(
        "UPDATE impressions SET snapshot_id = 'x', random_bucket = impression_id LIKE '%00' OR impression_id LIKE '%50'"
    )
    assert findings(project) == {}
    project.sql(f"UPDATE impressions SET {column} = NULL WHERE {TODAY}")
    assert list(findings(project)) == [cause]


def test_story_ids_that_the_stories_source_spells_otherwise_are_noticed(project):
    project.fill(days=1).sql("UPDATE stories SET story_id = 's' || story_id")
    assert list(findings(project)) == ["unknown-stories"]


def test_a_week_that_does_worse_than_random_is_noticed(project):
    project.fill(explore=0.3).sql("UPDATE impressions SET random_bucket = story_id <> leader_id")
    assert findings(project) == {}
    project.sql("UPDATE impressions SET random_bucket = NOT random_bucket")
    assert list(findings(project)) == ["below-random"]


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (lambda context, at: context, None),
        (lambda context, at: context | {"hour": at.hour}, "the app sends the UTC hour"),
        (
            lambda context, at: {k.replace("language", "lang"): v for k, v in context.items()},
            "the app sends no language",
        ),
    ],
)
def test_recomputed_propensities_show_what_the_app_sends_wrongly(project, sent, cause):
    project.fill(last=ago(1), visits=1000, explore=0.3).configure(
        timezone="Asia/Kolkata", model={"alpha": 4}
    )
    project.sql(f"DELETE FROM impressions WHERE shown_at >= '{ago(1)} 18:30'")
    project.night(ago(1))
    policy, (rows, finishes) = (
        Policy.load(project.store, refresh_seconds=None, compiled=False),
        ordinary_day(DAY, visits=1000),
    )
    for row in rows:
        row["shown_at"] -= timedelta(minutes=330)
        context = {name: row[name] for name in ("language", "genre", "device")}
        context["hour"] = row["shown_at"].astimezone(project.settings.zone).hour
        row |= policy.choose(
            sent(context, row["shown_at"]), STORIES, row["impression_id"]
        ).log_row()
    project.insert("impressions", rows)
    project.insert(
        "finishes",
        [row | {"finished_at": row["finished_at"] - timedelta(minutes=330)} for row in finishes],
    )

    found = findings(project)
    assert [cause in finding.message for finding in found.values()] == [True] * bool(cause)


@pytest.mark.parametrize(
    ("passed", "logs_all", "cause"),
    [(True, True, None), (True, False, None), (False, True, "the app sends no seen")],
)
def test_propensities_are_recomputed_with_candidate_features(project, passed, logs_all, cause):
    features = {"context": [], "candidate": ["rank", "seen"]}
    project.configure(features=features, model={"alpha": 4}).approve(*STORIES)
    log_ranked_day(project, ago(1), in_turn)
    project.night(ago(1))
    policy = Policy.load(project.store, refresh_seconds=None, compiled=False)

    def choose(number, candidates, given):
        decision = policy.choose({}, candidates, number, given if passed else None)
        return decision.log_row() | ({} if logs_all else {"candidate_features": None})

    log_ranked_day(project, DAY, choose, visits=600)
    found = findings(project)
    assert ("propensities" in found) == bool(cause)
    assert not cause or cause in found["propensities"].message


@pytest.mark.parametrize("column", ["leader_id", "candidates"])
@pytest.mark.parametrize(("lost", "severity"), [(10, None), (30, "notify"), (65, "page")])
def test_a_fall_in_the_rows_that_the_guard_can_judge_alerts(project, column, lost, severity):
    project.fill()
    if column == "candidates":
        project.sql("UPDATE impressions SET leader_id = NULL")
    project.sql(f"UPDATE impressions SET {column} = NULL WHERE {TODAY} AND rowid % 100 < {lost}")
    finding = findings(project).get("guard-coverage")
    assert (finding and finding.severity) == severity


@pytest.mark.parametrize("candidate_features", [["rank"], []])
def test_candidates_that_stop_being_logged_are_noticed(project, candidate_features):
    project.fill(days=3, visits=2000).configure(features={"candidate": candidate_features})
    project.sql(
        f"""UPDATE impressions SET leader_id = NULL,
        candidates = IF(shown_at < '{DAY}' OR impression_id LIKE '%1', candidates, NULL)"""
    )
    assert "have candidates" in findings(project)["guard-coverage"].message


def test_a_crawler_that_logs_no_leader_is_left_out_and_pages_nobody(project):
    project.fill(days=3, visits=2000).sql(
        f"""INSERT INTO impressions (impression_id, shown_at, story_id, language, genre, device)
        SELECT 'bot-' || range, TIMESTAMPTZ '{DAY}' + TO_SECONDS(28 * range), 'a', 'hi', 'myth', 'web'
        FROM RANGE(3000)"""
    )

    record = project.night()

    assert "web" in record.left_out[DAY]
    assert [each.severity for each in record.findings] == ["notify"]
