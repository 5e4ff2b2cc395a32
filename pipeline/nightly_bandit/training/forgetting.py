"""Changes within the window, and how much the days before one should count.

An era is the run of last days on which the candidate features meant what they mean now. Its curves
are the ones that are served, and earlier days get curves of their own.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Floats
from nightly_bandit.data.features import RANK
from nightly_bandit.training import constants
from nightly_bandit.training.curves import CandidateFeature, CurveBasis
from nightly_bandit.training.logistic import Logistic
from nightly_bandit.training.posterior import Posterior, Prior
from nightly_bandit.training.score_test import Excess
from nightly_bandit.training.table import Table

_NEGLIGIBLE = 0.01  # a share of a day's shows, or of an average day's
_LEAP = 0.5  # in the share of shows with a feature: from some to most is a beginning too


def logged_era(features: Sequence[CandidateFeature], table: Table) -> int:
    """The days since a feature began to be logged, or moved to another scale."""
    days = np.flatnonzero(table.day_shows > _NEGLIGIBLE * table.day_shows.mean()).tolist()
    for later, earlier in pairwise(days):
        for feature in features:
            if _began_between(feature, days[0], earlier) or _rescaled(feature, later, earlier):
                return int(earlier)
    return table.span


def _began_between(feature: CandidateFeature, later: int, earlier: int) -> bool:
    """A feature that ceases to be logged starts no era: the app may well still pass it."""
    shows = feature.daily_shows[[later, earlier]]
    now, before = shows @ feature.is_given / shows.sum(axis=1)
    least_rise = _LEAP if before else _NEGLIGIBLE
    return bool(now - before > least_rise)


def _rescaled(feature: CandidateFeature, later: int, earlier: int) -> bool:
    """Whether the middle 90% of one day's numbers lie clear of the other's."""
    ranges = []
    for shows in feature.daily_shows[[later, earlier]]:
        seen = (shows > 0) & ~np.isnan(feature.numbers)
        if feature.name == RANK or seen.sum() <= constants.KNOTS:
            return False
        numbers = feature.numbers[seen]
        ranges.append(
            np.quantile(numbers, [0.05, 0.95], weights=shows[seen], method="inverted_cdf")
        )
    return bool(max(low for low, _ in ranges) > min(high for _, high in ranges))


class _Contrast(NamedTuple):
    """Score statistics for "the weight differs on the last `i + 1` days", at each index `i`."""

    score: Floats
    information: Floats  # the score's variance, by chance

    @staticmethod
    def of(daily_score: Floats, daily_information: Floats) -> "_Contrast":
        """Days run along the first axis, the last day first."""
        score = daily_score.cumsum(axis=0)
        information = daily_information.cumsum(axis=0)
        share = information[:-1] / (information[-1] + 1e-12)
        return _Contrast(score[:-1] - share * score[-1], information[:-1] * (1 - share))


def era_after_break(likelihood: Logistic, curve: CurveBasis, weights: Floats, era_days: int) -> int:
    """The days since the curve last changed, as it does when the ranker breaks or is replaced.

    The residuals are tested for a slope on the fitted effect, and on a number's quantile within
    its day, which does not depend on its scale. A change is looked for again after each one found.
    """
    feature = curve.feature
    residual = likelihood.table.daily_totals(feature.column, likelihood.residual)
    variance = likelihood.table.daily_totals(feature.column, likelihood.variance)
    residual /= likelihood.dispersion
    variance /= likelihood.dispersion
    covariates = (curve.basis @ weights, _daily_quantiles(feature))

    while era_days > 1:
        breaks = [_clearest_break(residual, variance, each, era_days) for each in covariates]
        clearest = max(breaks)
        if clearest.z_score <= constants.CHANGE_Z:
            break
        era_days = clearest.days_since
    return era_days


class _Break(NamedTuple):
    z_score: float  # 0 for a change that is too small to matter
    days_since: int


def _clearest_break(residual: Floats, variance: Floats, covariate: Floats, days: int) -> _Break:
    """In the residuals' slope on the covariate, over the last `days`. Arrays are [days, values]."""
    total = variance.sum(axis=1, keepdims=True) + 1e-12
    centred = covariate - (variance * covariate).sum(axis=1, keepdims=True) / total
    score = (residual * centred).sum(axis=1)[:days]
    information = (variance * centred**2).sum(axis=1)[:days]

    contrast = _Contrast.of(score, information)
    z_scores = abs(contrast.score) / np.sqrt(contrast.information + 1e-9)
    night = int(z_scores.argmax())
    slope_change = abs(contrast.score[night]) / (contrast.information[night] + 1e-9)
    covariate_sd = np.sqrt(information.sum() / total[:days].sum())
    matters = slope_change * covariate_sd > constants.SMALLEST_BREAK_SD
    return _Break(z_scores[night] if matters else 0.0, night + 1)


def _daily_quantiles(feature: CandidateFeature) -> Floats:
    """[days, values]: each number's mid-quantile among that day's shows; a half for any other."""
    is_number = ~np.isnan(feature.numbers)
    order = np.argsort(feature.numbers)
    shows = (feature.daily_shows * is_number)[:, order]
    quantiles = np.empty_like(shows)
    quantiles[:, order] = shows.cumsum(axis=1) - shows / 2
    quantiles /= shows.sum(axis=1, keepdims=True) + 1e-12
    return np.where(is_number, quantiles, 0.5)


def days_since_change_of_taste(likelihood: Logistic, context_size: int) -> int | None:
    """The night on which stories most clearly began to suit other readers than before.

    It is a score test of a variance component: each (unit, context entry) may have jumped. A story
    that rises or falls with all its readers does not count, since its drift covers that.
    """
    table = likelihood.table
    if table.span == 1:
        return None
    score = np.zeros((table.span, likelihood.design.units, context_size - 1))
    information = np.zeros_like(score)
    for ago, rows in table.days():
        day = [(rows, 1 / likelihood.dispersion)]
        residual = likelihood.design.own_sums(likelihood.residual, day)
        variance = likelihood.design.own_sums(likelihood.variance, day)
        share = variance[:, 1:context_size] / (variance[:, :1] + 1e-12)  # entry 0 has every row
        score[ago] = residual[:, 1:context_size] - share * residual[:, :1]
        information[ago] = variance[:, 1:context_size] * (1 - share).clip(0)

    excess = Excess.of(*_Contrast.of(score, information))  # [nights, units]
    standard_error = np.sqrt(1 + excess.chance_variance.sum(axis=1))
    night = int((excess.total.sum(axis=1) / standard_error).argmax())
    most_by_unit = constants.MOST_STORY_Z * np.sqrt(excess.chance_variance[night])
    capped = np.minimum(excess.total[night], most_by_unit).sum()
    return night + 1 if capped > constants.CHANGE_Z * standard_error[night] else None


def weigh_earlier_days(likelihood: Logistic, prior: Prior, day_weight: Floats, days: int) -> Floats:
    """New weights, in which all but the last `days` count as far as they help to predict those.

    This is the normalised power prior of Duan, Ye and Smith (2006), at its most likely weight `a`:

        log p(later | earlier^a) = log evidence(later + a earlier) - log evidence(a earlier)
    """
    is_later = np.arange(likelihood.table.span) < days
    later = likelihood.equations(day_weight * is_later)
    earlier = likelihood.equations(day_weight * ~is_later)

    def log_likelihood(weight: float) -> float:
        weighted = earlier.scaled(weight)
        together = Posterior(weighted.plus(later), prior)
        return together.log_evidence() - Posterior(weighted, prior).log_evidence()

    chosen, *lower = constants.EARLIER_WEIGHTS
    best = log_likelihood(chosen)
    for weight in lower:
        tried = log_likelihood(weight)
        if tried < best + constants.CLEAR_GAIN:
            break
        chosen = weight
        best = tried
    return np.where(is_later, day_weight, chosen * day_weight)
