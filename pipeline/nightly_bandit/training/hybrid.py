"""From a hybrid fit to the model that is served: tomorrow's log-odds, on an average day."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.categorical import Floats
from nightly_bandit.data.counts import Counts
from nightly_bandit.policy.model import (
    Cohorts,
    Curve,
    Model,
    SharedPart,
    StoryFeatures,
    StoryPrior,
    Terms,
    triangle,
)
from nightly_bandit.training import constants
from nightly_bandit.training.components import Component
from nightly_bandit.training.hybrid_fit import HybridFit
from nightly_bandit.training.posterior import Posterior
from nightly_bandit.training.table import Table
from nightly_bandit.training.trials import trial_pace


def fit_hybrid(
    days: Sequence[Counts], stories: Mapping[str, StoryFeatures], settings: Settings
) -> Model:
    table = Table(days)
    fit = HybridFit(table, stories, settings)
    posterior = fit.solve()

    weights = posterior.weights.own[:, : fit.contexts.size].copy()
    weights[:, 0] += fit.likelihood.overall
    age_weights = posterior.weights.common[fit.common.entries(fit.age.effect)]
    new_stories = _story_prior(fit, posterior, fit.age.of_new_story(age_weights))
    for match in fit.young_matches:
        match_weights = posterior.weights.common[fit.common.entries(match.effect)]
        match.add_to_units(weights, match_weights)
        match.add_to_new_stories(new_stories.weights, match_weights)

    return Model(
        kind="hybrid",
        encoder=fit.contexts.encoder(_unseen_variance(fit)),
        stories=table.story.values,
        shows=table.story_shows.astype(np.int64),
        on_trial=trial_pace(table, settings),
        weights=weights,
        covariance=triangle(posterior.context_covariances()).astype(np.float32),
        shared=new_stories,
        alpha=_alpha(fit.likelihood.rate, settings),
        learned=_learned(fit),
        # A fixed ridge is a penalty, not a measured spread: at 1, new stories would lead.
        averaged=settings.model.ridge is None,
        curves=_curves(fit, posterior),
        cohorts=Cohorts(
            row=fit.units.of_story.astype(np.int32),
            offset=fit.likelihood.offsets.mean + fit.age.tomorrow(age_weights),
            offset_variance=fit.likelihood.offsets.variance,
        ),
    )


def _alpha(finish_rate: float, settings: Settings) -> float:
    if settings.model.alpha is not None:
        return settings.model.alpha
    # The nearer the leaders are to finishing every time, the less there is to find.
    return round(constants.HYBRID_ALPHA * (1 - finish_rate), 3)


def _unseen_variance(fit: HybridFit) -> dict[str, float]:
    """A level that has no entry has both a shared weight and the story's own, neither measured."""
    variances = np.add(fit.term_prior.reader_variances(), fit.own_prior.reader_variances())
    return dict(zip(fit.contexts.names, variances.tolist(), strict=True))


def _curves(fit: HybridFit, posterior: Posterior) -> dict[str, Curve]:
    common = slice(len(posterior.term_weights), None)
    covariance = posterior.shared_covariance[common, common]
    information = posterior.shared_information[common, common]
    curves = {}
    for basis in fit.common.curves:
        entries = fit.common.entries(basis.effect)
        curves[basis.feature.name] = basis.curve(
            posterior.weights.common[entries],
            covariance[entries, entries],
            information[entries, entries],
        )
    return curves


def _story_prior(fit: HybridFit, posterior: Posterior, age_effect: float) -> StoryPrior:
    """A new story is not older than the window, so that term drops out."""
    terms = posterior.prior.terms
    kept = np.flatnonzero(terms.story_entry < fit.story_encoder.size)
    weights = posterior.term_weights[kept]
    weights[0] += fit.likelihood.overall + age_effect
    shared = SharedPart(
        fit.story_encoder,
        Terms(terms.story_entry[kept], terms.context_entry[kept]),
        weights,
        posterior.shared_covariance[np.ix_(kept, kept)],
        fit.own_prior.of_new_story(),
    )
    return StoryPrior.of(shared, _context_moments(posterior))


def _context_moments(posterior: Posterior) -> Floats:
    """`E[x x']` over the shows, each weighted as in the fit."""
    context = slice(posterior.prior.context_size)
    sums = posterior.equations.gram.own[:, context, context].sum(axis=0)
    sums[0, 0] += 1e-9  # with no shows, only the intercept is set
    moments: Floats = sums / sums[0, 0]
    return moments


def _learned(fit: HybridFit) -> dict[str, Any]:
    era_days = fit.common.era_days
    has_jumped = fit.own_prior.jumps[fit.units.of_story].any(axis=1) & fit.units.is_alone
    own = [placed.component for placed in fit.own_prior.placed] + fit.own_prior.young
    shared = [placed.component for placed in fit.shared_components()]
    return {
        "noise": round(fit.likelihood.dispersion, 3),
        "days_since_change": fit.days_since_change,
        "days_since_ranker_change": era_days if era_days < fit.table.span else None,
        "day_weights": fit.day_weight[::-1].round(3).tolist(),
        "jumped": [fit.table.story.values[story] for story in np.flatnonzero(has_jumped).tolist()],
        "ridge": {"per_story": _ridges(own), "shared": _ridges(shared)},
    }


def _ridges(listed: Sequence[Component]) -> dict[str, float]:
    return {component.name: float(f"{1 / component.variance:.3g}") for component in listed}
