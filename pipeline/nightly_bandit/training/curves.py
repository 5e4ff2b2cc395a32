"""The effect of a candidate feature: a curve through knots, a table of levels, or both.

The weights are the effect at each knot, at each level, and of no value. Their prior is the sum of
some straight lines and a random walk from knot to knot, each with a learned variance. So the shape
is as plain as the logs allow, and a useless feature's is flat. The average show's effect is 0.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nightly_bandit.data.categorical import Bools, Categorical, Floats
from nightly_bandit.data.features import RANK, CandidateValue, as_text, names_an_id
from nightly_bandit.policy.model import Curve
from nightly_bandit.training import constants
from nightly_bandit.training.components import Component, Effect, centred
from nightly_bandit.training.design import Factor
from nightly_bandit.training.table import Table

_RANK_KNOTS = np.array([1.0, 2, 3, 4, 6, 9, 12, 16, 20, 30, 50, 100, 300, 1000])
_USUAL_RANKS = 20  # the curve reaches this far even if only the first was ever shown


class CandidateFeature:
    """One feature's column of the window."""

    def __init__(self, name: str, table: Table) -> None:
        self.name = name
        column = table.candidate(name)
        if names_an_id(name):
            column = column.map(lambda value: as_text(value) or None)
        self.column: Categorical[CandidateValue] = column
        self.daily_shows = table.daily_totals(column, table.shows)  # [days, values]
        self.is_given = np.array([value is not None for value in column.values], bool)
        numbers = [value if isinstance(value, float) else np.nan for value in column.values]
        self.numbers = np.array(numbers, float)  # NaN for any other value

    def is_given_on(self, days: Bools) -> bool:
        return bool(self.daily_shows[days][:, self.is_given].any())


class CurveBasis:
    """A feature's columns of the design, on some of the window's days. On the rest they are 0."""

    def __init__(self, feature: CandidateFeature, days: Bools, table: Table) -> None:
        self.feature = feature
        shows = feature.daily_shows[days].sum(axis=0)
        self._knots = _knots(feature, shows)
        self._levels = _levels(feature.column.values, shows)
        self.basis = self._basis()  # [values, weights]
        mass = shows @ self.basis
        self._mass = mass / mass.sum()
        self._lacked_a_value = mass[-1] > 0

        label = feature.name if days[0] else f"earlier {feature.name}"
        components = [
            Component.doubted(f"{label}: {name}", centred(shape, mass), deviation)
            for name, (shape, deviation) in self._shapes().items()
        ]

        # Rows of other days get one more code, whose columns are all 0.
        with_other_days = np.vstack([self.basis, np.zeros(len(mass))])
        recode = np.where(days[:, None], np.arange(len(self.basis)), len(self.basis))
        codes = table.recoded(feature.column.codes, recode)
        self.effect = Effect(Factor(codes, with_other_days), components)

    def curve(self, weights: Floats, covariance: Floats, information: Floats) -> Curve:
        """From the posterior of its weights, and their block of `shared_information`."""
        if self.feature.name == RANK and len(self._knots):
            weights = weights + self._trust_in_ranker(information)
        variances = covariance.diagonal().clip(0)
        pairs = list(zip(weights.tolist(), variances.tolist(), strict=True))
        knots = len(self._knots)
        return Curve(
            knots=self._knots,
            effects=weights[:knots].copy(),
            variances=variances[:knots].copy(),
            levels=dict(zip(self._levels, pairs[knots:-1], strict=True)),
            missing=pairs[-1] if self._lacked_a_value else (0.0, 0.0),
        )

    def _trust_in_ranker(self, information: Floats) -> Floats:
        """Logs of an old rule that always showed the first candidate say nothing of the others.

        Their effect is then taken to fall with log(rank), and that belief gives way to the data as
        a normal prior's mean would: it keeps the weight 1 / (1 + prior variance * data precision).
        """
        line = self._padded(np.log(self._knots))
        line -= self._mass @ line
        with_prior = float(line @ information @ line)
        prior_variance = self.effect.components[0].variance  # of the line in log(rank)
        precision = with_prior / max(1 - prior_variance * with_prior, 1e-9)
        return -constants.RANK_SLOPE * line / (1 + constants.CURVE_LINE_SD**2 * precision)

    def _basis(self) -> Floats:
        """A number shares 1 between the knots on either side of it."""
        numbers = self.feature.numbers
        knots = len(self._knots)
        basis = np.zeros((len(numbers), knots + len(self._levels) + 1))
        for knot, peak in enumerate(np.eye(knots)):
            basis[:, knot] = np.interp(numbers, self._knots, peak)
        basis[np.isnan(numbers)] = 0
        entries = {level: knots + i for i, level in enumerate(self._levels)}
        for row, value in zip(basis, self.feature.column.values, strict=True):
            if not row.any():
                row[entries.get(as_text(value), -1)] = 1
        return basis

    def _shapes(self) -> dict[str, tuple[Floats, float]]:
        """Each component's shape, and its standard deviation at the start."""
        shapes = {}
        if len(self._knots) > 1:
            for name, values in _lines(self.feature.name, self._knots).items():
                line = self._padded(values)
                shapes[name] = np.outer(line, line), constants.CURVE_LINE_SD
            steps = np.array([self._padded(step) for step in np.tri(len(self._knots)).T[1:]])
            shapes["bends"] = steps.T @ steps, constants.CURVE_BEND_SD
        is_level = 1 - self._padded(np.ones(len(self._knots)))
        shapes["levels"] = np.diag(is_level), constants.CURVE_LINE_SD
        return shapes

    def _padded(self, at_knots: Floats) -> Floats:
        return np.pad(at_knots, (0, len(self._levels) + 1))


def _knots(feature: CandidateFeature, shows: Floats) -> Floats:
    is_number = ~np.isnan(feature.numbers) & (shows > 0)
    numbers = feature.numbers[is_number]
    if feature.name == RANK and len(numbers):
        reach = np.searchsorted(_RANK_KNOTS, max(numbers.max(), _USUAL_RANKS))
        return _RANK_KNOTS[: reach + 1]
    if len(numbers) <= constants.KNOTS:
        return np.sort(numbers)
    # Rare values count for more than their shows: they are most of what a ranker offers.
    mass = shows[is_number] / shows[is_number].sum()
    mass += np.sqrt(mass) / np.sqrt(mass).sum()
    quantiles = np.linspace(0.005, 0.995, constants.KNOTS)
    return np.unique(np.quantile(numbers, quantiles, weights=mass, method="inverted_cdf"))


def _levels(values: Sequence[CandidateValue], shows: Floats) -> list[str]:
    """The most common values that are text. Any other is scored as no value."""
    counts = Counter(
        {
            value: count
            for value, count in zip(values, shows.tolist(), strict=True)
            if isinstance(value, str) and count
        }
    )
    return sorted(level for level, _ in counts.most_common(constants.FEW_LEVELS))


def _lines(name: str, knots: Floats) -> dict[str, Floats]:
    """Scales on which the effect may well be straight."""
    if name == RANK:
        return {"log": np.log(knots)}
    lines = {"value": (knots - knots[0]) / (knots[-1] - knots[0])}
    if len(knots) > 2:
        lines["quantile"] = np.arange(len(knots), dtype=float)
        if knots[0] >= 0:
            lines["log"] = np.log(knots if knots[0] else knots + knots[1])
    return {scale: (line - line.mean()) / (line.std() or 1) for scale, line in lines.items()}
