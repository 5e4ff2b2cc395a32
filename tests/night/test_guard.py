import json

import pytest

from nightly_bandit import Policy
from nightly_bandit.alerts.wording import alerts_of
from tests.support.inference import inferred_nights
from tests.support.project import DAY, STORIES, ago
from tests.support.simulated import in_turn, log_ranked_day

WITHOUT = {
    "leader_id": "SELECT 1",
    "candidates": "ALTER TABLE impressions DROP COLUMN leader_id",
    "inferred": "UPDATE impressions SET leader_id = NULL, candidates = NULL",
}


@pytest.mark.parametrize("kind", ["hybrid", "disjoint"])
@pytest.mark.parametrize("method", ["leader_id", "candidates"])
def test_leaders_or_candidates_give_the_true_share(project, method, kind):
    project.fill(days=2, last=ago(1), explore=0.3).fill(days=1, explore=0.55).sql(WITHOUT[method])

    result = (
        project.configure(model={"kind": kind}, features={"context": ["language", "device"]})
        .night()
        .exploration
    )

    assert (result.leader_from, result.share, result.verdict) == (method, 0.55, "tripped")
    assert {(each.feature, each.level) for each in result.segments} == {
        *(("language", level) for level in ("hi", "ta", "en")),
        *(("device", level) for level in ("phone", "tablet")),
    }
    assert all(each.share == pytest.approx(0.55, abs=0.05) for each in result.segments)
    assert next(iter(result.stories)) == "d" and sum(result.stories.values()) == 1650
    assert result.finishes_lost == pytest.approx(1650 * 0.2, rel=0.25)


@pytest.mark.parametrize("method", WITHOUT)
def test_showing_each_language_its_own_best_story_is_no_exploration(project, method):
    project.fill(days=2, last=ago(1), explore=0.3).fill(days=1, explore=0).sql(WITHOUT[method])
    result = project.configure(features={"context": ["language"]}).night().exploration
    assert (result.share, result.finishes_lost, result.stories) == (0, 0, {})
    assert result.context_free_share == pytest.approx(2 / 3, abs=0.03)


@pytest.mark.parametrize(("explore", "verdict", "status"), [(0.4, "ok", 0), (0.4004, "tripped", 3)])
def test_only_a_share_above_the_cap_trips_and_it_still_publishes(project, explore, verdict, status):
    result = project.fill(days=1, explore=explore).command("run", "--day", DAY, "--json")
    record = json.loads(result.stdout)
    assert (result.returncode, record["guard"], record["live"]) == (status, verdict, True)


def test_the_share_is_over_the_rows_that_have_a_leader(project):
    project.fill(days=1, explore=0.5).sql(
        "UPDATE impressions SET leader_id = NULL WHERE leader_id = story_id"
    )
    result = project.night().exploration
    assert (result.share, result.impressions) == (1, 1500)


def test_a_first_night_without_leader_ids_is_unknown(project):
    project.fill(days=1).sql(WITHOUT["candidates"])
    record = project.night()
    assert (record.guard, record.exploration_share, record.live) == ("unknown", None, True)


@pytest.mark.parametrize("unavailable", ["not offered", "not approved"])
def test_the_best_story_does_not_lead_where_it_could_not_be_shown(project, unavailable):
    project.fill(days=3, explore=0.3).sql(WITHOUT["candidates"])
    candidates = "d" if unavailable == "not offered" else "a,d"
    project.sql(
        f"UPDATE impressions SET story_id = 'd', candidates = '{candidates}' WHERE shown_at >= '{DAY}'"
    )
    if unavailable == "not approved":
        project.approve("a", status="pending")
    assert project.night().exploration_share == 0


@pytest.mark.parametrize(
    ("rows", "exploring", "verdict"),
    [
        (3, 3, "unknown"),
        (12, 0, "ok"),
        (12, 12, "unknown"),
        (100, 45, "unknown"),
        (100, 90, "tripped"),
        (600, 241, "tripped"),
    ],
)
def test_a_few_rows_with_a_leader_trip_it_only_beyond_chance(project, rows, exploring, verdict):
    project.fill(days=1).sql(
        f"UPDATE impressions SET leader_id = CASE WHEN rowid < {exploring} THEN 'x' WHEN rowid < {rows} THEN story_id END"
    )
    result = project.night().exploration
    assert result.verdict == verdict
    assert verdict != "unknown" or result.why_unknown.startswith("Too few")


def test_three_stray_leaders_do_not_outvote_the_candidates(project):
    project.fill(days=3, explore=0.3).sql(
        "UPDATE impressions SET leader_id = IF(rowid % 1000 = 0, 'x', NULL)"
    )
    result = project.configure(features={"context": ["language"]}).night().exploration
    assert (result.leader_from, result.share) == ("candidates", 0.3)


@pytest.fixture
def ranked(project):
    """A day in which the model has learned what rank and `seen` are worth."""
    project.configure(features={"context": [], "candidate": ["rank", "seen"]}).approve(*STORIES)
    log_ranked_day(project, ago(1), in_turn, visits=4000)
    return project


def leader_but_for(project, exploring):
    """The night before's leader, but for the first `exploring` visits. It logs no leader."""
    project.night(ago(1))
    policy = Policy.load(project.store, refresh_seconds=None, compiled=False)

    def choose(number, candidates, given):
        mean = policy.scores({}, candidates, candidate_features=given).mean
        return {"story_id": candidates[mean.argmin() if number < exploring else mean.argmax()]}

    return choose


@pytest.mark.parametrize(("exploring", "verdict"), [(400, "ok"), (401, "tripped")])
def test_the_leader_is_the_highest_mean_with_candidate_features(ranked, exploring, verdict):
    log_ranked_day(ranked, DAY, leader_but_for(ranked, exploring), visits=1000)
    result = ranked.night().exploration
    assert (result.share, result.verdict) == (exploring / 1000, verdict)


def test_an_unapproved_or_repeated_candidate_takes_no_rank(ranked):
    log_ranked_day(ranked, DAY, leader_but_for(ranked, 100), visits=1000)
    ranked.sql(
        f"""UPDATE impressions SET candidates = 'x,' || candidates[:2] || candidates,
        candidate_features = '{{"seen": [0, ' || candidate_features[11:13] || candidate_features[11:]
        WHERE shown_at >= '{DAY}'"""
    )
    assert ranked.night().exploration_share == 0.1


def test_an_old_rule_does_not_explore_by_passing_over_a_story_that_was_taken_down(project):
    project.fill(days=2, visits=1000).approve("a", status="rejected")
    project.sql(
        f"""UPDATE impressions SET leader_id = NULL,
        story_id = CASE WHEN shown_at < '{DAY} 06:00' THEN 'a' ELSE 'b' END"""
    )
    assert project.night().exploration_share == 0


def test_an_old_rule_that_shows_the_rankers_first_does_not_explore(ranked):
    log_ranked_day(
        ranked, DAY, lambda _, candidates, given: {"story_id": candidates[0]}, visits=1000
    )
    assert ranked.night().exploration_share == 0


@pytest.mark.parametrize("same_store", [True, False])
def test_a_day_served_before_candidate_features_were_on_does_not_trip_it(ranked, same_store):
    choose = leader_but_for(ranked.configure(features={"candidate": []}), 200)
    log_ranked_day(ranked, DAY, choose, visits=1000)
    ranked.configure(
        features={"candidate": ["rank", "seen"]}, store={"url": "store" if same_store else "new"}
    )
    assert ranked.night().exploration_share == 0.2


def test_without_the_other_candidates_values_the_share_is_unknown(ranked):
    log_ranked_day(ranked, DAY, leader_but_for(ranked, 100), visits=1000)
    ranked.sql("UPDATE impressions SET candidate_features = NULL")
    result = ranked.night().exploration
    assert result.verdict == "unknown" and "depends on seen" in result.why_unknown


def test_an_inferred_share_is_ok_under_the_cap_and_unknown_above_it_with_one_notice(project):
    project.fill(days=2, last=ago(1), explore=0.3).fill(days=1, explore=0.55).sql(
        WITHOUT["inferred"]
    )
    project.configure(features={"context": ["language", "device"]})

    under, over = project.night(ago(1)), project.night()

    assert (under.guard, under.exploration_share, alerts_of(under)) == ("ok", 0.3, [])
    assert (over.guard, over.exploration_share) == ("unknown", None)
    (notice,) = alerts_of(over)
    assert notice.once and not notice.pages and "leader_id" in notice.body


@pytest.mark.parametrize("stories", [127, 128])
def test_stories_may_fill_every_code_of_a_byte(project, stories):
    project.fill(days=2).approve(*(f"s{number}" for number in range(stories)))
    project.sql(WITHOUT["inferred"])
    number = "CAST(SPLIT_PART(impression_id, '-', 4) AS INTEGER)"
    project.sql(
        f"UPDATE impressions SET story_id = 's' || {number} % {stories}, seen = {number} % 3"
    )
    project.configure(features={"context": ["device"], "multi_valued": [], "candidate": ["seen"]})
    assert project.night().exploration.leader_from == "inferred"


def test_untested_stories_that_take_the_day_trip_the_inferring_guard(project):
    project.fill(days=3, explore=0.3).approve("new")
    project.sql(WITHOUT["inferred"])
    project.sql(f"UPDATE impressions SET story_id = 'new' WHERE shown_at >= '{DAY}'")
    result = project.configure(features={"context": ["language"]}).night().exploration
    assert (result.leader_from, result.verdict) == ("inferred", "tripped")


@pytest.mark.slow
@pytest.mark.parametrize(("world", "visits"), [("segments", 1000), ("standard", 10_000)])
def test_inference_tells_a_personal_ranker_from_linucb_with_alpha_1(world, visits):
    for true_share, verdict in inferred_nights(world, visits, "default", nights=3):
        assert true_share < 0.4 and verdict != "tripped"
    for true_share, verdict in inferred_nights(world, visits, "textbook", nights=3):
        assert true_share > 0.6 and verdict == "tripped"


@pytest.mark.slow
@pytest.mark.parametrize(("visits", "seed"), [(1000, 23), (1000, 30), (8000, 24)])
def test_a_ranker_that_redraws_its_lists_each_day_does_not_trip_inference(visits, seed):
    assert list(inferred_nights("segments", visits, "first", 4, seed)) == [(0, "unknown")] * 4


def test_inference_does_not_take_an_old_rule_for_exploration():
    assert list(inferred_nights("standard", 3000, "first", nights=3)) == [(0, "unknown")] * 3
