"""From scores to probabilities."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightly_bandit.config.settings import Settings
from nightly_bandit.policy.score import Scores
from nightly_bandit.policy.weigh import Exploration, weigh
from nightly_bandit.training import fit

HYBRID = fit([], {}, Settings(model={"alpha": 1}))
DISJOINT = fit([], {}, Settings(model={"kind": "disjoint", "alpha": 1}))
USUAL = Exploration(0.35, 0.02)

share = st.sampled_from([0, 0.02, 0.35, 1]) | st.floats(0, 1)
candidate = st.tuples(share, share, st.sampled_from([0, 0.4, 1, 3]))


def scored(*candidates):
    """From (mean, width, on trial)."""
    return Scores(*np.array(candidates, float).T)


@given(
    st.lists(candidate, min_size=1, max_size=30),
    st.sampled_from([HYBRID, DISJOINT]),
    st.sampled_from([0, 0.3, 1, 50]),
    st.builds(Exploration, share, share),
)
def test_any_scores_give_probabilities_within_the_budget(candidates, model, alpha, exploration):
    model = replace(model, alpha=alpha)
    plan = weigh(scored(*candidates), model, exploration)
    for chances in (plan.probabilities, plan.outside_bucket):
        assert chances.min() >= 0
        assert chances.sum() == pytest.approx(1, abs=1e-12)
    assert plan.probabilities[~plan.leaders].sum() <= exploration.budget + 1e-15
    assert np.ptp(plan.probabilities[plan.leaders]) == 0

    padded = scored(*candidates, (-np.inf, 1, 1))
    batch = weigh(Scores(*(np.array([each, each[::-1]]) for each in padded)), model, exploration)
    expected = np.append(plan.probabilities, 0)
    np.testing.assert_allclose(batch.probabilities, [expected, expected[::-1]], atol=1e-12)
    assert batch.probabilities[0, -1] == 0


def test_optimism_is_spread_and_no_story_off_the_lead_passes_a_tenth():
    scores = scored((0.2, 0.01, 0), (0.19, 0.1, 1), (0.15, 0.1, 0), (0.15, 0.01, 0))
    chances = weigh(scores, HYBRID, USUAL).probabilities
    assert chances[1:] == pytest.approx([0.095, 0.055, 0.005])
    bold = weigh(scores, replace(HYBRID, alpha=100), USUAL).probabilities
    assert bold[1:] == pytest.approx([0.1] * 3)


def test_a_hopeless_new_story_keeps_its_trial_when_the_budget_binds():
    scores = scored((0.2, 0.01, 0), *[(0.19, 0.2, 0)] * 18, (0.001, 0.001, 1))
    chances = weigh(scores, HYBRID, USUAL).probabilities
    assert chances[0] == pytest.approx(0.65)
    assert chances[-1] == pytest.approx(0.007)


@pytest.mark.parametrize("model", [HYBRID, DISJOINT], ids=["hybrid", "disjoint"])
def test_no_alpha_is_greedy_and_no_budget_shows_only_leaders(model):
    scores = scored((0.2, 0, 0), (0.1, 1, 1), (0.2 - 1e-13, 0, 0))
    assert weigh(scores, replace(model, alpha=0), USUAL).outside_bucket.tolist() == [0.5, 0, 0.5]
    assert weigh(scores, model, Exploration(0, 0.02)).probabilities.tolist() == [0.5, 0, 0.5]


def test_disjoint_shows_the_highest_bound_as_far_as_the_budget_allows():
    scores = scored((0.2, 0.01, 0), (0.1, 0.2, 0), (0.0, 0.3, 1), (0.15, 0.1, 0))
    assert weigh(scores, DISJOINT, Exploration(1, 0)).probabilities.tolist() == [0, 0.5, 0.5, 0]
    chances = weigh(scores, DISJOINT, USUAL).probabilities
    assert chances == pytest.approx([0.65, 0.1725, 0.1725, 0.005])
