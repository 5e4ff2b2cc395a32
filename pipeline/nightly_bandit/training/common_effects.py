"""The effects that are the same for every story: the columns `c` of the design."""

from collections.abc import Sequence

import numpy as np

from nightly_bandit.data.categorical import Bools
from nightly_bandit.training.components import Effect, Placed
from nightly_bandit.training.curves import CandidateFeature, CurveBasis
from nightly_bandit.training.design import side_by_side
from nightly_bandit.training.table import Table
from nightly_bandit.training.time_effects import day_lift


class CommonEffects:
    """Those of a story's age, each candidate feature's curve, and the day's lift.

    `curves` are served, and cover the last `era_days`. Earlier days have curves of their own.
    """

    def __init__(
        self,
        table: Table,
        by_age: Sequence[Effect],
        features: Sequence[CandidateFeature],
        era_days: int,
    ) -> None:
        def curves_on(days: Bools) -> list[CurveBasis]:
            return [CurveBasis(each, days, table) for each in features if each.is_given_on(days)]

        self.era_days = era_days
        in_era = np.arange(table.span) < era_days
        self.curves = curves_on(in_era)
        self._effects = [
            *by_age,
            *(curve.effect for curve in self.curves),
            *(curve.effect for curve in curves_on(~in_era)),
            day_lift(table, era_days),
        ]
        self.factors = [effect.factor for effect in self._effects]
        self._entries = side_by_side(self.factors)

    def entries(self, effect: Effect) -> slice:
        """Where its weights are among the common ones."""
        pairs = zip(self._effects, self._entries, strict=True)
        return next(entries for each, entries in pairs if each is effect)

    def placed(self, start: int) -> list[Placed]:
        """Their components, in a vector whose common weights begin at `start`."""
        return [
            Placed(component, start + np.arange(entries.start, entries.stop))
            for effect, entries in zip(self._effects, self._entries, strict=True)
            for component in effect.components
        ]
