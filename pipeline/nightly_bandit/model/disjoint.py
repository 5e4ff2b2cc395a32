"""Disjoint LinUCB: Algorithm 1 of Li, Chu, Langford and Schapire (2010), from counts."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from nightly_bandit.categorical import Categorical
from nightly_bandit.counts import Counts
from nightly_bandit.features import Encoder
from nightly_bandit.fitted import Model, SharedPart
from nightly_bandit.settings import FeatureSettings


def fit_disjoint(
    days: Sequence[Counts], features: FeatureSettings, alpha: float | None, ridge: float | None
) -> Model:
    nothing = Categorical.of([])
    empty = Counts(date.min, nothing, dict.fromkeys(features.context, nothing), *np.zeros((2, 0)))
    counts = Counts.pool(days or [empty])
    rate = (counts.finishes.sum() + 1) / (counts.shows.sum() + 2)
    noise = rate * (1 - rate)
    ridge = ridge or float(noise * (1 + len(features.context)) / rate**2)
    alpha = float(1.5 * np.sqrt(noise)) if alpha is None else alpha

    columns = Encoder.number_levels(
        {f: (x for levels in c.values for x in levels) for f, c in counts.contexts.items()}
    )
    encoder = Encoder(columns, features.multi_valued, dict.fromkeys(columns, 1 / ridge))
    entries, _ = encoder.encode(counts.contexts, len(counts.story))
    n, d, story = len(counts.story.values), encoder.size, counts.story.codes.astype(np.intp)
    gram, moment = np.zeros((n, d + 1, d + 1)), np.zeros((n, d + 1))
    for i in entries.T:
        np.add.at(moment, (story, i), counts.finishes)
        for j in entries.T:
            np.add.at(gram, (story, i, j), counts.shows)
    inverse = np.linalg.inv(gram[:, :d, :d] + ridge * np.eye(d))
    upper = np.triu_indices(d)
    return Model(
        kind="disjoint",
        encoder=encoder,
        stories=counts.story.values,
        shows=counts.story.total(counts.shows).astype(np.int64),
        weights=np.einsum("sij,sj->si", inverse, moment[:, :d]),
        covariance=inverse[:, *upper],
        shared=SharedPart(np.zeros((1, d)), (np.eye(d) / ridge)[None, None, *upper]),
        alpha=alpha,
        learned={"ridge": ridge},
    )
