"""Disjoint LinUCB: Algorithm 1 of Li, Chu, Langford and Schapire (2010), from counts.

Each story has `A = ridge I + sum(x x')` and `b = sum(reward x)` over its shows. Its weights are
`A^-1 b`, and their covariance is `A^-1`.
"""

import math
from collections.abc import Sequence

import numpy as np

from nightly_bandit.config.settings import Settings
from nightly_bandit.data import limits
from nightly_bandit.data.categorical import Categorical, Floats, batches
from nightly_bandit.data.counts import Counts
from nightly_bandit.errors import SettingsError
from nightly_bandit.policy.model import Model, StoryEncoder, StoryPrior, triangle
from nightly_bandit.training import constants
from nightly_bandit.training.context_features import ContextFeatures
from nightly_bandit.training.design import Design
from nightly_bandit.training.table import Table

_CELLS_AT_ONCE = 2**18  # two megabytes


def solve_ridges(gram: Floats, moment: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Each story's `A^-1 b` and the triangle of `A^-1`, from `sum(x x')` and `sum(reward x)`."""
    stories, size = moment.shape
    weights = np.empty_like(moment)
    covariance = np.empty((stories, size * (size + 1) // 2))
    for part in batches(stories, _CELLS_AT_ONCE // size**2):
        # Indicators sum to the intercept, so A is ill-conditioned: solve for b, do not multiply.
        eye = np.broadcast_to(np.eye(size), gram[part].shape)
        solved = np.linalg.solve(gram[part] + ridge * eye, np.dstack([moment[part], eye]))
        weights[part] = solved[..., 0]
        inverse = solved[..., 1:]
        covariance[part] = triangle(inverse + inverse.mT) / 2
    return weights, covariance


def fit_disjoint(days: Sequence[Counts], settings: Settings) -> Model:
    pooled = [Counts.pool([day.by_context for day in days])] if days else []  # days weigh the same
    table = Table(pooled)
    contexts = ContextFeatures(table, settings)
    stories = len(table.story.values)
    _refuse_if_huge(stories, contexts)
    design = Design(Categorical(range(stories), table.story.codes), contexts.factors)
    gram = design.gram(np.arange(len(table)), table.shows.astype(float)).own
    moment = design.own_sums(table.finishes, [(slice(None), 1.0)])
    alpha, ridge = _alpha_and_ridge(table, gram, settings)
    weights, covariance = solve_ridges(gram, moment, ridge)
    return Model(
        kind="disjoint",
        encoder=contexts.encoder(dict.fromkeys(contexts.names, 1 / ridge)),
        stories=table.story.values,
        shows=table.story_shows.astype(np.int64),
        on_trial=np.zeros(stories),
        weights=weights,
        covariance=covariance,
        shared=StoryPrior(
            StoryEncoder(1, {}, {}, ()),
            weights=np.zeros((1, contexts.size)),
            covariance=np.zeros((1, 1)),
            own_variance=np.full(contexts.size, 1 / ridge),
        ),
        alpha=alpha,
        learned={"ridge": ridge},
    )


def _alpha_and_ridge(table: Table, gram: Floats, settings: Settings) -> tuple[float, float]:
    """What is unset is put on the scale of the logs' finish rate, near which the leaders score.

    An untested story's bonus starts just under that rate, so it takes over only contexts with no
    good story, and the bonus has halved after about five expected finishes.
    """
    shows = float(table.shows.sum())
    rate = float(table.finishes.sum() + 1) / (shows + 10)  # 10% if there are no logs
    ones = max(1.0, float(np.einsum("sii->", gram)) / max(shows, 1))  # in x, on average
    ridge = settings.model.ridge or constants.DISJOINT_RIDGE * ones * (1 - rate) / rate
    alpha = settings.model.alpha
    if alpha is None:
        alpha = constants.DISJOINT_BONUS * rate * math.sqrt(ridge / ones)
    return alpha, ridge


def _refuse_if_huge(stories: int, contexts: ContextFeatures) -> None:
    if stories * contexts.size**2 > limits.MODEL_CELLS:
        widest = max(contexts.levels, key=lambda name: len(contexts.levels[name]))
        raise SettingsError(
            f"{stories:,} stories with {contexts.size:,} feature levels make a disjoint model too "
            f"large to fit: stories x levels squared may be at most {limits.MODEL_CELLS:,}. "
            f'Use model.kind = "hybrid", drop the {len(contexts.levels[widest]):,} levels of '
            f"{widest!r}, or shorten window_days."
        )
