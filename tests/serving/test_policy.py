import logging
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from nightly_bandit import BanditError, NoEligibleStory, Policy
from tests.support.project import DAY, STORIES, Project, ago

CONTEXT = {"language": "hi", "hour": 23, "genre": "horror,myth", "device": "phone"}
NEW = ["n1", "n2", "n3"]


@pytest.fixture(scope="module", params=["hybrid", "disjoint"])
def published(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("policy")).fill(explore=0.3)
    project.approve(*NEW, "17")
    project.approve("bad", status="rejected")
    project.configure(model={"kind": request.param}, features={"candidate": []}).night()
    return project


@pytest.fixture(scope="module")
def policy(published):
    return Policy.load(published.store)


def test_disjoint_scores_equal_scikit_learn_on_the_raw_rows(any_project):
    any_project.fill(days=4, visits=600, explore=0.5)
    any_project.sql("UPDATE impressions SET language = NULL WHERE impression_id LIKE '%7'")
    any_project.configure(model={"kind": "disjoint", "ridge": 2.5, "window_days": 2}).night(ago(1))
    rows = any_project.sql(
        f"""SELECT story_id, language, shown_at, genre, device, f.progress IS NOT NULL
        FROM impressions LEFT JOIN finishes f USING (impression_id)
        WHERE shown_at >= '{ago(2)} 00:00:00+00' AND shown_at < '{DAY} 00:00:00+00'"""
    )
    levels = [
        "hi",
        "ta",
        "en",
        "missing",
        *range(24),
        "horror",
        "myth",
        "phone",
        "tablet",
        "unseen",
    ]

    def x(language, hour, genre, device):
        return [
            1,
            *(
                level in (language or "missing", hour, *genre.split(","), device)
                for level in levels
            ),
        ]

    policy = Policy.load(any_project.store)
    for story in STORIES:
        own = [row for row in rows if row[0] == story]
        inputs = np.array([x(r[1], r[2].utctimetuple().tm_hour, r[3], r[4]) for r in own], float)
        ridge = Ridge(2.5, fit_intercept=False).fit(inputs, [row[5] for row in own])
        inverse = np.linalg.inv(inputs.T @ inputs + 2.5 * np.eye(inputs.shape[1]))
        for values in [("hi", 23, "horror,myth", "phone"), (None, 0, "myth,unseen", "tablet")]:
            scores, query = (
                policy.scores(dict(zip(CONTEXT, values, strict=True)), [story]),
                np.array(x(*values), float),
            )
            assert scores.mean[0] == pytest.approx(ridge.predict([query])[0], abs=1e-9)
            assert scores.width[0] == pytest.approx(np.sqrt(query @ inverse @ query), abs=1e-9)


def test_a_story_never_shown_has_the_textbook_prior(project):
    model, features = {"kind": "disjoint", "ridge": 4}, {"context": ["language", "hour", "device"]}
    project.fill(days=1).configure(model=model, features=features).night()
    scores = Policy.load(project.store).scores(CONTEXT, ["never"])
    assert (scores.mean[0], scores.width[0]) == (0, pytest.approx(1))


def test_identical_new_stories_share_evenly_in_any_order(policy):
    decisions = [
        policy.choose(CONTEXT, NEW[key % 3 :] + NEW[: key % 3], key) for key in range(3000)
    ]
    assert all(900 < shows < 1100 for shows in Counter(d.story_id for d in decisions).values())
    assert all(
        d.propensity == pytest.approx(1 / 3) and d.leader_id == d.story_id for d in decisions
    )
    assert [policy.choose(CONTEXT, NEW, key).story_id for key in range(99)] == [
        d.story_id for d in decisions[:99]
    ]


def test_choices_follow_the_probabilities_and_the_bucket_is_uniform(policy):
    offered, visits = ["b", "bad", "n1", "a", "unreviewed", "d", "b"], 60_000
    chance = policy.probabilities(CONTEXT, offered)
    decisions = policy.choose_many([CONTEXT] * visits, [offered] * visits, range(visits))

    assert chance[[1, 4, 6]].tolist() == [0, 0, 0]
    shown = Counter(decision.story_id for decision in decisions)
    for story, p in zip(offered[:-1], chance, strict=False):
        assert abs(shown[story] - visits * p) <= 4 * np.sqrt(visits * p)
    assert all(
        d.propensity == pytest.approx(chance[offered.index(d.story_id)]) for d in decisions[:999]
    )
    bucket = Counter(decision.story_id for decision in decisions if decision.random_bucket)
    assert bucket.keys() == {"a", "b", "d", "n1"}
    assert all(abs(shows - visits * 0.02 / 4) < 70 for shows in bucket.values())
    assert {decision.leader_id for decision in decisions} == {"a"}


visits = st.tuples(
    st.fixed_dictionaries(
        {
            "language": st.sampled_from(["hi", " TA", "new", None, 1, True]),
            "hour": st.integers(0, 23),
            "genre": st.sampled_from(["", "myth", "x,y,myth,horror", ["horror", "myth"]]),
            "device": st.sampled_from(["phone", float("nan")]),
        }
    ),
    st.lists(st.sampled_from([*STORIES, *NEW, 17, "bad"]), min_size=1).filter(
        lambda c: set(c) != {"bad"}
    ),
)


@settings(max_examples=40)
@given(batch=st.lists(visits, max_size=12), budget=st.sampled_from([None, 0, 0.01, 0.05, 0.9]))
def test_every_visit_keeps_the_budget_alone_or_in_a_batch(published, batch, budget):
    policy = Policy.load(published.store, budget=budget)
    many = policy.choose_many([c for c, _ in batch], [o for _, o in batch], range(len(batch)))
    for key, (context, offered) in enumerate(batch):
        chance, mean = policy.probabilities(context, offered), policy.scores(context, offered).mean
        leading = (
            mean >= max(m for m, story in zip(mean, offered, strict=True) if story != "bad") - 1e-12
        )
        assert chance.min() >= 0 and chance.sum() == pytest.approx(1)
        assert chance[~leading].sum() <= min(0.35, 1 if budget is None else budget)
        alone = policy.choose(context, offered, key)
        assert many[key] == alone._replace(propensity=pytest.approx(alone.propensity))


def test_values_and_ids_are_read_as_in_training(policy):
    spelled = {
        "language": " HI",
        "hour": "09",
        "genre": {"Myth", "horror"},
        "device": "Phone ",
        "other": 1,
    }
    plain = policy.scores(CONTEXT | {"hour": 9}, ["a", "17"])
    for candidates in (["a", 17], np.array(["a", "17"]), "a, 17", iter(["a", 17.0])):
        assert np.array_equal(policy.scores(spelled, candidates), plain)
    assert policy.choose(CONTEXT, [np.int64(17)], key=1).story_id == "17"


def test_an_absent_feature_is_warned_about_once(published, caplog):
    policy = Policy.load(published.store)
    with caplog.at_level(logging.WARNING):
        chosen = [
            policy.choose({"language": "hi", "genre": "", "hour": hour}, STORIES)
            for hour in range(5)
        ]
    assert {decision.story_id for decision in chosen} <= set(STORIES)
    assert ["'device'" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("offered", [[], ["bad"], ["unreviewed", None]])
def test_no_approved_candidate_raises(policy, offered):
    with pytest.raises(NoEligibleStory):
        policy.choose(CONTEXT, offered)
    with pytest.raises(NoEligibleStory, match="Visit 1: "):
        policy.choose_many([CONTEXT] * 2, [["a"], offered])


def test_too_many_candidates_are_refused(policy):
    with pytest.raises(BanditError, match="limit is 10,000"):
        policy.choose(CONTEXT, range(20_000))


def test_the_log_row_fits_the_reference_schema(policy, project):
    decision = policy.choose(CONTEXT, ["b", "bad", "a"], key="k")
    project.insert("impressions", [decision.log_row()])
    assert project.sql(
        "SELECT story_id, propensity, leader_id, candidates, snapshot_id FROM impressions"
    ) == [(decision.story_id, decision.propensity, "a", "b,a", policy.snapshot_id)]


def test_an_added_story_is_served_until_a_newer_review_says_otherwise(project):
    project.fill(days=1).approve("bad", status="rejected")
    project.night()
    policy = Policy.load(project.store)

    assert policy.add_story("fresh", {"language": "hi"}) and not policy.add_story("bad")
    assert (policy.probabilities(CONTEXT, ["a", "fresh", "bad"]) > 0).tolist() == [
        True,
        True,
        False,
    ]
    before = policy.scores(CONTEXT, ["fresh"]).mean
    assert all(policy.add_story(number, language="hi") for number in range(600))
    for story in ("fresh", 0, 599):  # the tables have grown meanwhile
        assert policy.scores(CONTEXT, [story]).mean == pytest.approx(before)
    project.approve("fresh", status="rejected")
    project.sync_stories()
    assert policy.refresh()
    assert policy.probabilities(CONTEXT, ["a", "fresh"]).tolist() == [1, 0]


def test_without_a_review_table_any_story_may_be_shown(project):
    project.fill(days=1).configure(
        warehouse={"stories": ""}, features={"context": [], "candidate": []}
    ).night()
    assert Policy.load(project.store).probabilities({}, ["x", "y"]) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("kind", ["hybrid", "disjoint"])
def test_no_history_gives_a_uniform_choice(project, kind):
    project.approve(*STORIES)
    project.configure(model={"kind": kind}).night(accept_data=True)
    assert Policy.load(project.store).probabilities(CONTEXT, STORIES) == pytest.approx([0.25] * 4)


def test_threads_see_one_whole_snapshot_while_it_is_replaced(project):
    project.fill().night(ago(1))
    policy, fixed = Policy.load(project.store), Policy.load(project.store, day=ago(1))
    project.night()
    by_id = {each.snapshot_id: each for each in (fixed, Policy.load(project.store))}

    def visit(key):
        if key == 1000:
            assert policy.refresh()
        return policy.choose(CONTEXT, [*STORIES], key)

    with ThreadPoolExecutor(8) as pool:
        decisions = list(pool.map(visit, range(4000)))
    assert {decision.snapshot_id for decision in decisions} == by_id.keys()
    assert all(
        d == by_id[d.snapshot_id].choose(CONTEXT, STORIES, key) for key, d in enumerate(decisions)
    )
    assert not policy.refresh() and not fixed.refresh() and (policy.day, fixed.day) == (DAY, ago(1))


def test_a_fresh_process_scores_the_same_and_imports_only_numpy_and_fsspec(published, policy):
    script = f"""
import sys
from nightly_bandit import Policy
policy = Policy.load({str(published.store)!r}, compiled=False)
print(policy.scores({CONTEXT}, {STORIES}).mean.tolist(), policy.choose({CONTEXT}, {STORIES}, 5).story_id)
assert not {{"pydantic", "pyarrow", "scipy", "sqlalchemy", "typer", "duckdb", "numba"}} & set(sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert (
        output
        == f"{policy.scores(CONTEXT, STORIES).mean.tolist()} {policy.choose(CONTEXT, STORIES, 5).story_id}\n"
    )
