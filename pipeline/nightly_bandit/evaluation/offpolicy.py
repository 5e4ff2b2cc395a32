"""Scores each logged day by the policies of the night before it."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.categorical import Categorical, Floats, Ints, group_rows
from nightly_bandit.data.counts import Counts
from nightly_bandit.data.features import NO_STORY
from nightly_bandit.evaluation.estimators import Estimator, Sample, Tally
from nightly_bandit.evaluation.intervals import Interval
from nightly_bandit.evaluation.logged import LoggedDay, Situations
from nightly_bandit.evaluation.period import night_before
from nightly_bandit.policy.score import Scorer
from nightly_bandit.policy.weigh import Plan, evenly, weigh
from nightly_bandit.training import fit
from nightly_bandit.training.baselines import Learner, Stories, exploration_of

CONFIGURED = "linucb"
LOGGED = "logged"
Rivals = Mapping[str, tuple[Learner, Settings]]


class OffPolicy:
    """The evidence on the configured policy, on its rivals, and on how far it is ahead of each.

    The configured policy's means are the reward model for every policy.
    """

    def __init__(self, settings: Settings, rivals: Rivals, stories: Stories) -> None:
        self.settings = settings
        self.rivals = rivals
        self.stories = stories
        self.values = {name: Tally() for name in (CONFIGURED, LOGGED, *rivals)}
        self.leads = {name: Tally() for name in (LOGGED, *rivals)}
        self.exploring = dict.fromkeys((CONFIGURED, *rivals), 0.0)  # visits planned off the leader
        self.uniform = Tally()  # it wants every candidate, so its weights show any gap in the logs
        self.days: list[date] = []
        self.untrained_days: list[date] = []
        self.bucket_only_days: list[date] = []
        self.invalid_propensities = 0

    def of_day(self, logged: LoggedDay, earlier: Sequence[Counts]) -> "OffPolicy":
        """That day's evidence alone, to `absorb`. Several threads may call it at once."""
        evidence = OffPolicy(self.settings, self.rivals, self.stories)
        evidence._score(logged, earlier)
        return evidence

    def absorb(self, later: "OffPolicy") -> None:
        for name, tally in later.values.items():
            self.values[name].absorb(tally)
        for name, tally in later.leads.items():
            self.leads[name].absorb(tally)
        for name, visits in later.exploring.items():
            self.exploring[name] += visits
        self.uniform.absorb(later.uniform)
        self.days += later.days
        self.untrained_days += later.untrained_days
        self.bucket_only_days += later.bucket_only_days
        self.invalid_propensities += later.invalid_propensities

    def _score(self, logged: LoggedDay, earlier: Sequence[Counts]) -> None:
        propensity = self._propensities(logged)
        visits = np.flatnonzero(propensity > 0)
        self.invalid_propensities += len(propensity) - len(visits)
        if not len(visits):
            return
        self.days.append(logged.day)
        window = night_before(logged.day, earlier, self.settings)
        if not window:
            self.untrained_days.append(logged.day)
        model = fit(window, self.stories, self.settings)
        scorer = Scorer(model, self.stories)
        planners = {
            name: learn(night_before(logged.day, earlier, settings), self.stories, settings)
            for name, (learn, settings) in self.rivals.items()
        }

        for part in logged.situations(visits):
            choice = (part.contexts, logged.story.values, part.offered, part.given)
            scores = scorer.score_visits(*choice)
            predicted = scores.mean.clip(0, 1 if window else 0)
            sample = _sample(part, predicted, propensity[part.visits], logged.reward[part.visits])
            plan = weigh(scores, model, exploration_of(self.settings))
            ours = self._count(CONFIGURED, plan, sample)
            self.values[LOGGED].add_logged(sample)
            self.leads[LOGGED].add(sample, ours, less_logged=True)
            self.uniform.add(sample, evenly(plan.offered))
            for name, planner in planners.items():
                theirs = self._count(name, planner(*choice), sample)
                self.leads[name].add(sample, ours - theirs)

    def estimate(self, tally: Tally, estimator: Estimator = "dr") -> Interval:
        return tally.estimate(estimator, supported=not self.uniform.weights_are_off)

    def _propensities(self, logged: LoggedDay) -> Floats:
        """As logged. On a day with none outside the bucket, only it speaks for other policies."""
        telling = logged.in_bucket if logged.in_bucket.all() else ~logged.in_bucket
        if (logged.propensity[telling] > 0).any() or not logged.in_bucket.any():
            return logged.propensity
        self.bucket_only_days.append(logged.day)
        return np.where(logged.in_bucket, logged.in_bucket.mean() / logged.choices, np.inf)

    def _count(self, name: str, plan: Plan, sample: Sample) -> Floats:
        """Returns the plan's probabilities."""
        chances = np.asfortranarray(plan.probabilities)  # sums over candidates run faster
        self.values[name].add(sample, chances)
        off_leader = np.einsum("sc,sc->s", chances, ~plan.leaders)
        self.exploring[name] += float(off_leader[sample.situation] @ sample.repeats)
        return chances


def _sample(part: Situations, predicted: Floats, propensity: Floats, reward: Ints) -> Sample:
    columns = [
        Categorical(range(len(part.offered)), part.situation),
        Categorical(range(part.offered.shape[1]), part.place),
        Categorical(range(2), reward),
        Categorical(range(len(reward)), np.unique(propensity, return_inverse=True)[1]),
    ]
    row, group = group_rows(columns, len(reward))
    return Sample(
        np.asfortranarray(predicted),
        choices=(part.offered != NO_STORY).sum(axis=1).astype(float),
        situation=part.situation[row],
        place=part.place[row],
        propensity=propensity[row],
        reward=reward[row].astype(float),
        repeats=np.bincount(group).astype(float),
    )
