"""The hybrid model: each story's own weights around shared ones, fitted jointly on the log-odds.

    logit P(finish) = overall + f' B x + a' x     shared terms, and the story's own weights
                    + drift[story, day]           its own level on that day, beside tomorrow's
                    + lift[day] + age effect      common to all stories
                    + sum of curve(value)         one for each candidate feature

`x` encodes the context and `f` the story's features. Every part has a normal prior whose variance
is learned. Fitted one after another, the parts would learn the old policy's choices: the effect of
rank, say, would be credited with the quality of the stories that tend to have it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.categorical import Categorical
from nightly_bandit.policy.model import StoryFeatures
from nightly_bandit.training import components, constants, forgetting
from nightly_bandit.training.cohorts import choose_units
from nightly_bandit.training.cold_start import YoungMatch, young_entries
from nightly_bandit.training.common_effects import CommonEffects
from nightly_bandit.training.components import Placed
from nightly_bandit.training.context_features import ContextFeatures
from nightly_bandit.training.curves import CandidateFeature
from nightly_bandit.training.design import Design
from nightly_bandit.training.logistic import Logistic
from nightly_bandit.training.own_prior import OwnPrior
from nightly_bandit.training.posterior import Posterior, Prior
from nightly_bandit.training.story_features import matches, story_encoder, story_feature_names
from nightly_bandit.training.table import Table
from nightly_bandit.training.term_prior import TermPrior
from nightly_bandit.training.time_effects import Age, Drift


class _Progress(NamedTuple):
    has_new_jump: bool
    prior_change: float  # relative, in a story's own variance
    step: float  # typical, in log-odds

    @property
    def has_nearly_converged(self) -> bool:
        return not self.has_new_jump and self.step < constants.NEARLY_CONVERGED

    @property
    def has_converged(self) -> bool:
        return not self.has_new_jump and max(self.step, self.prior_change) < constants.CONVERGED


class HybridFit:
    """The design and the priors of one window, and the rounds that fit them."""

    def __init__(
        self, table: Table, stories: Mapping[str, StoryFeatures], settings: Settings
    ) -> None:
        self.table = table
        described = [stories.get(story, {}) for story in table.story.values]
        story_features = story_feature_names(described, settings.features)
        self.contexts = ContextFeatures(table, settings, story_features)
        self.story_encoder = story_encoder(described, settings.features, self.contexts.own_levels)
        self.age = Age(table)
        drift = Drift(table)

        f = np.column_stack([self.story_encoder.encode(described), self.age.is_older])
        own_size = self.contexts.size + len(drift.starts)
        self.units = choose_units(
            table.story_shows, f, self.story_encoder, self.contexts.names, own_size
        )
        on_every_day = np.tile(self.units.of_story, (table.span, 1))
        unit_codes = table.recoded(table.story.codes, on_every_day)
        self._unit = Categorical(range(len(self.units.f)), unit_codes)
        self._own_factors = [*self.contexts.factors, drift.effect.factor]

        self._candidate_features = [
            CandidateFeature(name, table) for name in settings.features.candidate
        ]
        has_ranker = any(feature.is_given.any() for feature in self._candidate_features)
        self.young_matches = [
            YoungMatch(match, self.age, self.units, self.contexts, unit_codes)
            for match in matches(self.story_encoder, self.contexts.own_levels)
            if has_ranker
        ]
        self.common = self._common(forgetting.logged_era(self._candidate_features, table))
        self.likelihood = Logistic(table, self._design(), self.units)

        self.term_prior = TermPrior(self.story_encoder, self.contexts)
        may_jump = drift.has_shows_either_side(table.daily_totals(self._unit, table.shows))
        young = young_entries(self.age, drift, self.units, self.contexts.size)
        self.own_prior = OwnPrior(
            self.contexts, drift, self.units.own_scale, may_jump, young, settings.model.ridge
        )
        self.day_weight = np.ones(table.span)  # by days ago
        self.days_since_change: int | None = None

    def solve(self) -> Posterior:
        """Converge, look for changes in what is left unexplained, and converge again."""
        self._round(add_crosses=True)
        self._converge_roughly(add_crosses=True)

        era_days = self._era_after_breaks()
        if era_days < self.common.era_days:
            self.common = self._common(era_days)
            self.likelihood.redesign(self._design())
            self._round()
            self._converge_roughly()

        if era_days < self.table.span:
            self._discount_before(era_days)
        elif days := forgetting.days_since_change_of_taste(self.likelihood, self.contexts.size):
            self._discount_before(days)

        self._converge()
        return self._posterior()

    def _converge_roughly(self, add_crosses: bool = False) -> None:
        for _ in range(constants.MOST_ROUNDS):
            if self._round(add_crosses).has_nearly_converged:
                return

    def _converge(self) -> None:
        for _ in range(constants.MOST_ROUNDS):
            if self._round().has_converged:
                return

    def _round(self, add_crosses: bool = False) -> _Progress:
        """One Newton step of the weights, and one update of their priors."""
        posterior = self._posterior()
        self._update_shared_prior(posterior)
        if add_crosses:
            self.term_prior.add_crosses(posterior)
        has_new_jump = self.own_prior.update_jumps(posterior)
        prior_change = self.own_prior.update(posterior)
        step = self.likelihood.move_to(posterior.weights, self.day_weight)
        return _Progress(has_new_jump, prior_change, step)

    def _update_shared_prior(self, posterior: Posterior) -> None:
        gradient_squares = np.outer(posterior.shared_gradient, posterior.shared_gradient)
        components.update(self.shared_components(), gradient_squares, posterior.shared_information)

    def _era_after_breaks(self) -> int:
        """The days since any curve last changed."""
        era_days = self.common.era_days
        for curve in self.common.curves:
            weights = self.likelihood.weights.common[self.common.entries(curve.effect)]
            era_days = forgetting.era_after_break(self.likelihood, curve, weights, era_days)
        return era_days

    def _discount_before(self, days: int) -> None:
        self.day_weight = forgetting.weigh_earlier_days(
            self.likelihood, self._prior(), self.day_weight, days
        )
        if self.day_weight.min() < 1:
            self.days_since_change = days

    def _common(self, era_days: int) -> CommonEffects:
        by_age = [self.age.effect, *(match.effect for match in self.young_matches)]
        return CommonEffects(self.table, by_age, self._candidate_features, era_days)

    def _design(self) -> Design:
        return Design(self._unit, self._own_factors, self.common.factors)

    def shared_components(self) -> list[Placed]:
        """Those of the terms' weights, followed by those of the common weights."""
        terms = len(self.term_prior.terms.story_entry)
        return [*self.term_prior.placed, *self.common.placed(start=terms)]

    def _prior(self) -> Prior:
        terms = self.term_prior.terms
        size = len(terms.story_entry) + self.likelihood.design.common_size
        shared = components.covariance(self.shared_components(), size)
        return Prior(self.units.f, terms, self.contexts.size, shared, self.own_prior.covariances())

    def _posterior(self) -> Posterior:
        return Posterior(self.likelihood.equations(self.day_weight), self._prior())
