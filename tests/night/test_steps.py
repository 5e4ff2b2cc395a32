import json

import pytest

from nightly_bandit import Policy
from nightly_bandit.errors import BadData
from tests.support.project import DAY, ago


def test_a_night_publishes_a_snapshot_that_serves_each_language_its_best_story(any_project):
    result = any_project.fill().command("run", "--day", DAY, "--json")

    assert result.returncode == 0, result.stderr
    record = json.loads(result.stdout)
    ((finishes,),) = any_project.sql(
        f"SELECT COUNT(*) FROM finishes WHERE impression_id LIKE '{DAY}%'"
    )
    assert (record["day"], record["impressions"], record["finishes"]) == (str(DAY), 3000, finishes)
    assert (record["exploration_share"], record["guard"], record["live"]) == (0.1, "ok", True)
    assert record["findings"] == []
    policy = Policy.load(any_project.store)
    assert (policy.day, policy.snapshot_id) == (DAY, record["snapshot"])
    for language, best in {"hi": "a", "ta": "b", "en": "c"}.items():
        context = {"language": language, "hour": 9, "genre": "myth", "device": "phone"}
        assert policy.choose(context, list("abcd"), key=1).leader_id == best


def test_an_old_export_is_told_which_day_to_run(project):
    project.fill(days=1, last=ago(7), visits=300)
    with pytest.raises(BadData, match=f"run --day {ago(7)}"):
        project.night()


def test_a_ridge_that_cannot_be_solved_names_the_setting(project):
    project.fill(days=1, visits=300).sql("UPDATE impressions SET device = 'phone'")
    project.configure(
        model={"kind": "disjoint", "ridge": 1e-30},
        features={"context": ["device"], "multi_valued": []},  # which now repeats the intercept
    )
    with pytest.raises(BadData, match=r"model\.ridge"):
        project.night()
