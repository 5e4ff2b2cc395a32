"""One ridge regression over the shared terms and every story's own weights.

Story `s` has the weights `M[s] shared + own[s]`. Eliminating each `own[s]` leaves one small system
for `shared`, as in Algorithm 2 of Li, Chu, Langford and Schapire (2010), so the work is linear
in the number of stories.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nightly_bandit.categorical import Floats
from nightly_bandit.fitted import Terms, batches


class Systems(NamedTuple):
    """Each story's weighted least-squares sums, with the noise variance scaled to 1."""

    gram: Floats  # [stories, d, d]
    moment: Floats  # [stories, d]


class Prior(NamedTuple):
    terms: Terms
    shared: Floats  # [terms, terms]: the covariance of their weights
    own: Floats  # [d]: the variance of a story's own weights


class Joint:
    """The solution. It is the posterior mean, and the inverse system is its covariance."""

    def __init__(self, systems: Systems, f: Floats, prior: Prior) -> None:
        self.f, self.prior = f, prior
        terms, own = prior.terms, prior.own
        stories, size = systems.moment.shape
        count = len(prior.shared)

        # `_kept` maps what the shared part says of a story to what is left of it after its data.
        self._kept = np.empty_like(systems.gram)
        self.information = np.empty((stories, size))  # the diagonal of each eliminated system
        system = np.zeros((count, count))
        for part in batches(stories, size):
            gram = systems.gram[part]
            self._kept[part] = kept = np.linalg.inv(np.eye(size) + own[:, None] * gram)
            eliminated = gram @ kept
            self.information[part] = eliminated.diagonal(axis1=1, axis2=2)
            _add_terms(system, terms, f[part], eliminated)
        system = np.triu(system) + np.triu(system, 1).T
        moment = np.einsum("sji,sj->si", self._kept, systems.moment)

        inverse = np.linalg.inv(np.eye(count) + system @ prior.shared)
        self.term_gradient = inverse @ (f.T @ moment)[terms.story_entry, terms.context_entry]
        self.term_information = inverse @ system
        self.shared_weights = prior.shared @ self.term_gradient
        covariance = prior.shared @ inverse
        self.shared_covariance = (covariance + covariance.T) / 2

        expected = terms.story_weights(f, self.shared_weights, size)
        self.weights = np.einsum("sij,sj->si", self._kept, expected + own * systems.moment)
        self.own_weights = self.weights - expected

    def covariances(self) -> Iterator[tuple[slice, Floats]]:
        """Of the stories' whole weights, a batch at a time."""
        for part, kept, shared in self._batches():
            yield part, kept * self.prior.own + kept @ shared @ kept.mT

    def own_freedom(self) -> Floats:
        """For each entry of `x`, how many of the stories' own weights the data determine."""
        freedom = np.zeros(len(self.prior.own))
        for _, kept, shared in self._batches():
            moved = np.eye(len(freedom)) - kept
            freedom += np.einsum("sii->i", moved)
            freedom -= np.einsum("sij,sij->i", moved @ shared, moved) / self.prior.own
        return np.maximum(freedom, 0)

    def _batches(self) -> Iterator[tuple[slice, Floats, Floats]]:
        stories, size = self.weights.shape
        for part in batches(stories, size):
            shared = self.prior.terms.story_covariances(self.f[part], self.shared_covariance, size)
            yield part, self._kept[part], shared


def _add_terms(system: Floats, terms: Terms, f: Floats, matrices: Floats) -> None:
    """Add `sum(M[s]' matrices[s] M[s])` to the upper triangle of `system`."""
    z, by_entry = f.T[terms.story_entry], np.ascontiguousarray(matrices.T)
    for entry, run in enumerate(terms.runs(len(by_entry))):
        rest = slice(run.start, None)
        products = by_entry[entry][terms.context_entry[rest]]
        products *= z[rest]
        system[run, rest] += z[run] @ products.T
