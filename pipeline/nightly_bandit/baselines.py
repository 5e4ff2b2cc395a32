"""The configured policy and its rivals, behind one interface for `simulate` and `evaluate`.

    planner = POLICIES["thompson"](days, stories, settings)
    planner(contexts, story_ids, offered).probabilities

`days` is the window, oldest first. `offered[visit]` indexes `story_ids`, padded with `NO_STORY`,
and has at least one story. Every plan includes the configured random bucket; only `linucb` keeps
to the budget.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from nightly_bandit.categorical import Categorical, Floats, Ints
from nightly_bandit.counts import Counts
from nightly_bandit.features import Contexts
from nightly_bandit.fitted import StoryFeatures
from nightly_bandit.model import fit
from nightly_bandit.serving.score import Scorer
from nightly_bandit.serving.weigh import Exploration, Plan, best, evenly, weigh, within_budget
from nightly_bandit.settings import Settings

Stories = Mapping[str, StoryFeatures]
Planner = Callable[[Contexts, Sequence[str], Ints], Plan]
Learner = Callable[[Sequence[Counts], Stories, Settings], Planner]
# What a context-free policy wants, given every story's shows and finishes.
Rule = Callable[[Floats, Floats, Ints], Floats]

DRAWS = 64  # Thompson sampling picks one of this many seeded draws, so its chances are exact


def linucb(days: Sequence[Counts], stories: Stories, settings: Settings) -> Planner:
    """The configured policy: what `Policy` would serve from that night's snapshot."""
    model = fit(days, stories, settings)
    scorer = Scorer(model, stories)
    exploration = Exploration(settings.exploration.budget, settings.exploration.random_share)
    return lambda *visits: weigh(scorer.score_visits(*visits), model, exploration)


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
    """Each story's disjoint score is drawn from a normal with a deviation of `alpha` widths."""
    model = fit(days, {}, _disjoint(settings, alpha, ridge))
    scorer = Scorer(model, {})
    scale = model.alpha / 2 if alpha is None else alpha

    def plan(contexts: Contexts, story_ids: Sequence[str], offered: Ints) -> Plan:
        scores = scorer.score_visits(contexts, story_ids, offered)
        normal = [_seeded(story, days).standard_normal(DRAWS // 2) for story in story_ids]
        noise = (scale * np.hstack([normal, np.negative(normal)])).astype(np.float32)
        mean, width = (each.T[..., None].astype(np.float32) for each in scores[:2])
        wins = _wins(lambda at: noise[offered[at].T] * width[:, at] + mean[:, at], offered)
        return within_budget(wins, scores.mean, _uncapped(settings))

    return plan


def context_free(rule: Rule) -> Learner:
    """A policy that knows only each story's shows and finishes. Its leader has the best average."""

    def learn(days: Sequence[Counts], stories: Stories, settings: Settings) -> Planner:
        totals: dict[str, Floats] = {}
        for day in days:
            sums = np.column_stack([day.story.total(day.shows), day.story.total(day.finishes)])
            for story, each in zip(day.story.values, sums, strict=True):
                totals[story] = totals.get(story, 0) + each

        def plan(contexts: Contexts, story_ids: Sequence[str], offered: Ints) -> Plan:
            shows, finishes = np.array([totals.get(story, (0.0, 0.0)) for story in story_ids]).T
            lists = Categorical.of(map(bytes, np.ascontiguousarray(offered)))
            distinct = offered[np.unique(lists.codes, return_index=True)[1]]
            mean = _among(_average(shows, finishes), distinct)
            each = within_budget(rule(shows, finishes, distinct), mean, _uncapped(settings))
            rows = lists.codes
            return Plan(each.probabilities[rows], each.leaders[rows], offered >= 0, each.bucket)

        return plan

    return learn


def uniform(shows: Floats, finishes: Floats, offered: Ints) -> Floats:
    return evenly(offered >= 0)


def epsilon_greedy(shows: Floats, finishes: Floats, offered: Ints, epsilon: float) -> Floats:
    greedy = _highest(_average(shows, finishes), offered)
    return (1 - epsilon) * greedy + epsilon * evenly(offered >= 0)


def decaying_epsilon(shows: Floats, finishes: Floats, offered: Ints, scale: float = 100) -> Floats:
    """Epsilon is `scale` x stories / shows so far (Auer, Cesa-Bianchi and Fischer, 2002)."""
    return epsilon_greedy(shows, finishes, offered, min(1, scale * len(shows) / (1 + shows.sum())))


def ucb1(shows: Floats, finishes: Floats, offered: Ints, constant: float = 2.0) -> Floats:
    bonus = np.sqrt(constant * _doubt(shows))
    return _highest(np.where(shows > 0, _average(shows, finishes) + bonus, np.inf), offered)


def ucb1_tuned(shows: Floats, finishes: Floats, offered: Ints) -> Floats:
    mean, doubt = _average(shows, finishes), _doubt(shows)
    variance = np.minimum(0.25, mean * (1 - mean) + np.sqrt(2 * doubt))
    return _highest(np.where(shows > 0, mean + np.sqrt(doubt * variance), np.inf), offered)


def thompson(shows: Floats, finishes: Floats, offered: Ints) -> Floats:
    """Each story's rate is drawn from Beta(1 + finishes, 1 + the other shows)."""
    rng = np.random.default_rng([int(shows.sum()), int(finishes.sum())])
    drawn = rng.beta(1 + finishes, 1 + shows - finishes, (DRAWS, len(shows))).T
    drawn = np.vstack([drawn, np.full(DRAWS, -np.inf)]).astype(np.float32, order="C")
    return _wins(lambda at: drawn[offered[at].T], offered)


POLICIES: Mapping[str, Learner] = {
    "linucb": linucb,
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


def _average(shows: Floats, finishes: Floats) -> Floats:
    return finishes / np.maximum(shows, 1)


def _doubt(shows: Floats) -> Floats:
    doubt: Floats = np.log(max(shows.sum(), 1)) / np.maximum(shows, 1)
    return doubt


def _among(values: Floats, offered: Ints) -> Floats:
    return np.where(offered < 0, -np.inf, values[offered])


def _highest(values: Floats, offered: Ints) -> Floats:
    return evenly(best(_among(values, offered)))


def _wins(drawn: Callable[[slice], np.ndarray], offered: Ints) -> Floats:
    """The share of draws that each candidate wins. `drawn` gives [candidates, visits, draws]."""
    wins, step = np.empty(offered.shape), 1 + 2048 // offered.shape[1]
    ones = np.ones(DRAWS, np.float32)
    for start in range(0, len(offered), step):
        values = drawn(slice(start, start + step))
        np.equal(values, values.max(axis=0), out=values)
        wins[start : start + step] = (values.reshape(-1, DRAWS) @ ones).reshape(len(values), -1).T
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
