"""The configured policy and its rivals, behind one interface for `simulate` and `evaluate`.

    planner = POLICIES["thompson"](days, stories, settings)
    planner(contexts, story_ids, offered, given).probabilities

`days` is the window, oldest first. `offered[visit]` indexes `story_ids` in the ranker's order, with
`NO_STORY` in empty places, and has at least one story. `given` holds the candidate features, and
is optional. Every plan includes the configured random bucket; only `linucb` keeps to the budget.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.categorical import Floats, Ints, batches
from nightly_bandit.data.counts import Counts
from nightly_bandit.data.features import NO_STORY, Contexts, Given
from nightly_bandit.policy.model import Model, StoryFeatures
from nightly_bandit.policy.score import Scorer
from nightly_bandit.policy.weigh import Exploration, Plan, best, evenly, weigh, within_budget
from nightly_bandit.training import fit


class Planner(Protocol):
    def __call__(
        self,
        contexts: Contexts,
        story_ids: Sequence[str],
        offered: Ints,
        given: Given | None = None,
    ) -> Plan: ...


Stories = Mapping[str, StoryFeatures]
Learner = Callable[[Sequence[Counts], Stories, Settings], Planner]
Rule = Callable[["ArmStatistics", Ints], Floats]  # a context-free policy's wish for each candidate

RANKER_FIRST = "ranker-first"
DRAWS = 64  # Thompson sampling picks one of this many seeded draws, so its chances are exact
_CANDIDATES_AT_ONCE = 2048  # over all the visits of a batch, each with its draws


class ArmStatistics(NamedTuple):
    """All that a context-free policy knows."""

    shows: Floats  # [stories]
    finishes: Floats
    visits: int

    @property
    def average(self) -> Floats:
        return self.finishes / np.maximum(self.shows, 1)

    @property
    def log_t_over_n(self) -> Floats:
        ratio: Floats = np.log(max(self.visits, 1)) / np.maximum(self.shows, 1)
        return ratio

    def bound(self, bonus: Floats) -> Floats:
        return np.where(self.shows > 0, self.average + bonus, np.inf)


def linucb(days: Sequence[Counts], stories: Stories, settings: Settings) -> Planner:
    """The configured policy: what `Policy` would serve from that night's snapshot."""
    return serving(fit(days, stories, settings), stories, settings)


def serving(model: Model, stories: Stories, settings: Settings) -> Planner:
    scorer = Scorer(model, stories)
    exploration = exploration_of(settings)

    def plan(
        contexts: Contexts, story_ids: Sequence[str], offered: Ints, given: Given | None = None
    ) -> Plan:
        return weigh(scorer.score_visits(contexts, story_ids, offered, given), model, exploration)

    return plan


def exploration_of(settings: Settings) -> Exploration:
    return Exploration(settings.exploration.budget, settings.exploration.random_share)


def ranker_first(days: Sequence[Counts], stories: Stories, settings: Settings) -> Planner:
    """No bandit: the ranker's first candidate."""

    def plan(
        contexts: Contexts, story_ids: Sequence[str], offered: Ints, given: Given | None = None
    ) -> Plan:
        return first_candidate(offered, settings.exploration.random_share)

    return plan


def first_candidate(offered: Ints, random_share: float) -> Plan:
    rank = np.arange(offered.shape[1], dtype=float)
    return greedy_plan(-rank, offered, random_share)


def greedy_plan(values: Floats, offered: Ints, random_share: float) -> Plan:
    """Show the candidate of the highest value, but for the random bucket. Ties are shared."""
    values = np.where(offered == NO_STORY, -np.inf, values)
    return within_budget(np.zeros(offered.shape), values, Exploration(1.0, random_share))


def uncapped_linucb(
    days: Sequence[Counts],
    stories: Stories,
    settings: Settings,
    alpha: float | None = None,
    ridge: float | None = None,
) -> Planner:
    """Disjoint LinUCB with no budget. Unset, `alpha` and `ridge` are chosen from the logs."""
    return linucb(days, {}, _disjoint(settings, alpha, ridge))


def linear_thompson(
    days: Sequence[Counts],
    stories: Stories,
    settings: Settings,
    alpha: float | None = None,
    ridge: float | None = None,
) -> Planner:
    """Each story's disjoint score is drawn from a normal with a deviation of `alpha` widths.

    Unset, that is a third of the model's own `alpha`.
    """
    model = fit(days, {}, _disjoint(settings, alpha, ridge))
    scorer = Scorer(model, {})
    scale = model.alpha / 3 if alpha is None else alpha

    def plan(
        contexts: Contexts, story_ids: Sequence[str], offered: Ints, given: Given | None = None
    ) -> Plan:
        scores = scorer.score_visits(contexts, story_ids, offered)
        normal = [_seeded(story, days).standard_normal(DRAWS // 2) for story in story_ids]
        antithetic = np.hstack([normal, np.negative(normal)])  # [stories, draws]
        noise = (scale * antithetic).astype(np.float32)
        mean = scores.mean.T[..., None].astype(np.float32)  # [candidates, visits, 1]
        width = scores.width.T[..., None].astype(np.float32)

        def drawn(visits: slice) -> NDArray[np.float32]:
            values: NDArray[np.float32] = noise.take(offered[visits].T, axis=0)
            values *= width[:, visits]
            values += mean[:, visits]
            return values

        return within_budget(_wins(drawn, offered), scores.mean, _uncapped(settings))

    return plan


def context_free(rule: Rule) -> Learner:
    """A policy that knows only each story's shows and finishes. Its leader has the best average."""

    def learn(days: Sequence[Counts], stories: Stories, settings: Settings) -> Planner:
        totals: dict[str, Floats] = {}
        for day in days:
            for story, sums in day.by_story().items():
                totals[story] = totals.get(story, 0) + np.array(sums)
        visits = int(sum(day.shows.sum() for day in days))

        def plan(
            contexts: Contexts, story_ids: Sequence[str], offered: Ints, given: Given | None = None
        ) -> Plan:
            shows, finishes = np.array([totals.get(story, (0.0, 0.0)) for story in story_ids]).T
            arms = ArmStatistics(shows, finishes, visits)
            offered = np.asfortranarray(offered, np.intp)  # sums over candidates run faster
            mean = _among(arms.average, offered)
            return within_budget(rule(arms, offered), mean, _uncapped(settings))

        return plan

    return learn


def uniform(arms: ArmStatistics, offered: Ints) -> Floats:
    return evenly(offered != NO_STORY)


def epsilon_greedy(arms: ArmStatistics, offered: Ints, epsilon: float | Floats) -> Floats:
    return (1 - epsilon) * highest(arms.average, offered) + epsilon * uniform(arms, offered)


def decaying_epsilon(arms: ArmStatistics, offered: Ints, scale: float = 100) -> Floats:
    """Epsilon is `scale` x candidates / visits so far (Auer, Cesa-Bianchi and Fischer, 2002)."""
    candidates = (offered != NO_STORY).sum(axis=1, keepdims=True)
    return epsilon_greedy(arms, offered, np.minimum(1, scale * candidates / (1 + arms.visits)))


def ucb1(arms: ArmStatistics, offered: Ints, constant: float = 2.0) -> Floats:
    """The highest average + sqrt(constant * log(t) / n), after t visits and n shows."""
    return highest(arms.bound(np.sqrt(constant * arms.log_t_over_n)), offered)


def ucb1_tuned(arms: ArmStatistics, offered: Ints) -> Floats:
    """UCB1 with an upper bound on the reward's variance in place of the constant."""
    mean = arms.average
    variance = np.minimum(0.25, mean * (1 - mean) + np.sqrt(2 * arms.log_t_over_n))
    return highest(arms.bound(np.sqrt(arms.log_t_over_n * variance)), offered)


def thompson(arms: ArmStatistics, offered: Ints, draws: int = DRAWS) -> Floats:
    """Each story's rate is drawn from Beta(1 + finishes, 1 + the other shows)."""
    shows, finishes, visits = arms
    rng = np.random.default_rng([visits, int(finishes.sum())])
    drawn = np.full((len(shows) + 1, draws), -np.inf, np.float32)  # the last row is for padding
    drawn[:-1] = rng.beta(1 + finishes, 1 + shows - finishes, (draws, len(shows))).T
    return _wins(lambda batch: drawn.take(offered[batch].T, axis=0), offered)


def highest(values: Floats, offered: Ints) -> Floats:
    """Even shares for the candidates whose story has the highest value."""
    return evenly(best(_among(values, offered)))


POLICIES: Mapping[str, Learner] = {
    "linucb": linucb,
    RANKER_FIRST: ranker_first,
    "uniform": context_free(uniform),
    "greedy": context_free(partial(epsilon_greedy, epsilon=0.0)),
    "epsilon-greedy": context_free(partial(epsilon_greedy, epsilon=0.1)),
    "decaying-epsilon": context_free(decaying_epsilon),
    "ucb1": context_free(ucb1),
    "ucb1-tuned": context_free(ucb1_tuned),
    "thompson": context_free(thompson),
    "uncapped-linucb": uncapped_linucb,
    "linear-thompson": linear_thompson,
}


def _among(values: Floats, offered: Ints) -> Floats:
    """Each candidate's story's value. `NO_STORY` is -1, so it takes the one that is appended."""
    return np.append(values, -np.inf).take(offered.T).T


def _wins(drawn: Callable[[slice], NDArray[np.float32]], offered: Ints) -> Floats:
    """The share of draws that each candidate wins. `drawn` gives [candidates, visits, draws]."""
    wins = np.empty(offered.shape, order="F")
    for visits in batches(len(offered), 1 + _CANDIDATES_AT_ONCE // offered.shape[1]):
        values = drawn(visits)
        np.equal(values, values.max(axis=0), out=values)  # 1 for each draw's winner
        wins[visits] = np.einsum("cvd->vc", values)
    wins /= wins.sum(axis=1, keepdims=True)
    return wins


def _seeded(story: str, days: Sequence[Counts]) -> np.random.Generator:
    return np.random.default_rng([days[-1].day.toordinal() if days else 0, *story.encode()])


def _uncapped(settings: Settings) -> Exploration:
    return Exploration(1.0, settings.exploration.random_share)


def _disjoint(settings: Settings, alpha: float | None, ridge: float | None) -> Settings:
    model = settings.model.model_copy(update={"kind": "disjoint", "alpha": alpha, "ridge": ridge})
    exploration = settings.exploration.model_copy(update={"budget": 1.0})
    return settings.model_copy(update={"model": model, "exploration": exploration})
