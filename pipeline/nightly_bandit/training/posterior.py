"""One ridge regression over the shared weights and every unit's own, solved exactly.

Unit `u` has the weights `w[u] = M[u] b + a[u]` on `x`. `M[u]` spreads the weights `b` of the terms
by the unit's features, and `a[u] ~ N(0, K[u])` is its own. All units have the weights `g` on `c`,
and `(b, g) ~ N(0, P)`. The data are each unit's `G = sum(w x x')`, `C = sum(w x c')` and
`m = sum(w y x)`, and the totals `D = sum(w c c')` and `n = sum(w y c)`.

Integrating out each `a[u]`, with `L = (I + K G)^-1`, leaves one small system for `(b, g)`:

    A = [ sum M' G L M    sum M' L' C        ]      r = [ sum M' L' m        ]
        [ sum C' L M      D - sum C' K L' C  ]          [ n - sum C' K L' m  ]

    (b, g) = P q,    q    = (I + A P)^-1 r
    a[u]   = K q[u], q[u] = L' (m - G M b - C g)

This is the block elimination of Algorithm 2 in Li, Chu, Langford and Schapire (2010), so the work
is linear in the number of units. It never inverts a prior, which may be singular.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nightly_bandit.data.categorical import Floats
from nightly_bandit.policy.model import Terms
from nightly_bandit.training.design import Gram, Weights


class NormalEquations(NamedTuple):
    """Weighted least-squares sums, with the noise variance scaled to 1."""

    gram: Gram
    moment: Weights

    def scaled(self, by: float) -> "NormalEquations":
        return NormalEquations(
            Gram(*(by * part for part in self.gram)),
            Weights(*(by * part for part in self.moment)),
        )

    def plus(self, other: "NormalEquations") -> "NormalEquations":
        return NormalEquations(
            Gram(*map(np.add, self.gram, other.gram)),
            self.moment.plus(other.moment),
        )


class Prior(NamedTuple):
    f: Floats  # [units, entries of f]
    terms: Terms
    context_size: int  # the terms use only this many of the first entries of x
    shared: Floats  # P: [terms + k, terms + k]
    own: Floats  # K: [units, d, d]


class Posterior:
    """The solution, which is the posterior mean, and its covariances."""

    def __init__(self, equations: NormalEquations, prior: Prior) -> None:
        self.prior = prior
        self.equations = equations
        gram, moment = equations
        terms = len(prior.terms.story_entry)
        d = gram.own.shape[1]

        # Integrate out each unit's own weights.
        self._shrinkage = np.linalg.inv(np.eye(d) + prior.own @ gram.own)  # L
        self.information = gram.own @ self._shrinkage  # G L: [units, d, d]
        cross = self._shrinkage.mT @ gram.cross  # L' C
        own_moment = np.einsum("uji,uj->ui", self._shrinkage, moment.own)  # L' m
        absorbed = prior.own @ gram.cross  # K C

        by_terms = self._sum_by_terms(cross)  # sum M' L' C
        common = gram.common - np.tensordot(absorbed, cross, ([0, 1], [0, 1]))  # D - sum C' K L' C
        self._system = np.block([[self._terms_system(), by_terms], [by_terms.T, common]])  # A
        common_moment = moment.common - np.tensordot(own_moment, absorbed, 2)
        right_side = np.concatenate([self._sum_by_terms(own_moment), common_moment])  # r

        # Solve for the shared weights.
        self._inverse = np.linalg.inv(np.eye(len(right_side)) + self._system @ prior.shared)
        self.shared_gradient = self._inverse @ right_side  # q
        shared_weights = prior.shared @ self.shared_gradient
        self.term_weights = shared_weights[:terms]
        common_weights = shared_weights[terms:]

        # Substitute them back, for each unit's weights.
        expected = prior.terms.story_weights(prior.f, self.term_weights, d)  # M b
        explained = np.einsum("uij,uj->ui", self.information, expected) + cross @ common_weights
        self.own_gradient = own_moment - explained  # q[u]
        own_weights = expected + np.einsum("uij,uj->ui", prior.own, self.own_gradient)
        self.weights = Weights(own_weights, common_weights)

    @cached_property
    def shared_information(self) -> Floats:
        """(I + A P)^-1 A: the negative Hessian of the log evidence in the prior mean of (b, g)."""
        information: Floats = self._inverse @ self._system
        return information

    @cached_property
    def shared_covariance(self) -> Floats:
        """P (I + A P)^-1"""
        covariance = self.prior.shared @ self._inverse
        return (covariance + covariance.T) / 2

    def own_information(self, scale: Floats) -> Floats:
        """[d, d]: the information on `a[u]`, times `scale[u]` and summed. It takes `g` as known."""
        weighted = self.information * scale[:, None, None]
        context = slice(self.prior.context_size)
        through_terms = self._term_covariances @ self.information[:, context]
        taken = np.tensordot(weighted[:, context], through_terms, ([0, 1], [0, 1]))
        total: Floats = weighted.sum(axis=0) - taken
        return total

    def context_covariances(self) -> Floats:
        """Of each unit's context weights: `L K + L Var(M b) L'`. It takes `g` as known."""
        context = slice(self.prior.context_size)
        own = self._shrinkage[:, context] @ self.prior.own[:, :, context]
        shrinkage = self._shrinkage[:, context, context]
        covariances: Floats = own + shrinkage @ self._term_covariances @ shrinkage.mT
        return covariances

    def log_evidence(self) -> float:
        """The log marginal likelihood, less a term that is a sum over the rows."""
        moment = self.equations.moment
        fit = np.vdot(moment.own, self.weights.own) + moment.common @ self.weights.common
        own_shrinkage = np.linalg.slogdet(self._shrinkage).logabsdet.sum()
        shared_shrinkage = np.linalg.slogdet(self._inverse).logabsdet
        return float(fit + own_shrinkage + shared_shrinkage) / 2

    @cached_property
    def _term_covariances(self) -> Floats:
        """Var(M b): [units, context entries, context entries]"""
        prior = self.prior
        terms = len(self.term_weights)
        covariance = self.shared_covariance[:terms, :terms]
        return prior.terms.story_covariances(prior.f, covariance, prior.context_size)

    def _sum_by_terms(self, values: Floats) -> Floats:
        """sum M[u]' values[u]"""
        terms = self.prior.terms
        by_entries = np.tensordot(self.prior.f, values[:, : self.prior.context_size], (0, 0))
        return by_entries[terms.story_entry, terms.context_entry]

    def _terms_system(self) -> Floats:
        """sum M[u]' G L M[u]. The upper triangle is summed one context entry's terms at a time."""
        terms = self.prior.terms
        size = self.prior.context_size
        f_by_term = self.prior.f.T[terms.story_entry]  # [terms, units]
        information = np.ascontiguousarray(self.information[:, :size, :size].T)
        upper = np.zeros((len(f_by_term), len(f_by_term)))
        for entry, run in enumerate(terms.runs(size)):
            rest = slice(run.start, None)
            products = information[entry][terms.context_entry[rest]] * f_by_term[rest]
            upper[run, rest] = f_by_term[run] @ products.T
        return np.triu(upper) + np.triu(upper, 1).T
