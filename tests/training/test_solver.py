"""The factored design, the block elimination and Newton's method, against dense references."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from nightly_bandit.data.categorical import Categorical
from nightly_bandit.policy.model import Terms
from nightly_bandit.training.cohorts import Units
from nightly_bandit.training.design import Design, Factor, Weights
from nightly_bandit.training.logistic import Logistic
from nightly_bandit.training.posterior import NormalEquations, Posterior, Prior
from nightly_bandit.training.table import Table
from tests.support.models import visit_counts

UNITS, OWN, CONTEXT, COMMON = 4, 6, 4, 5  # sizes; the terms use only the context entries


class Problem:
    """A random design and prior, and the same as dense matrices over (terms, common, own)."""

    def __init__(self, unit, rng):
        def factor(values, columns):
            basis = rng.normal(size=(values, columns)) * (rng.random((values, columns)) < 0.7)
            return Factor(rng.integers(values, size=len(unit)), basis)

        def covariance(size):
            return np.cov(rng.normal(size=(size, 3 * size))) / 2

        own = [Factor.intercept(len(unit)), factor(5, 3), factor(3, 2)]
        common = [factor(7, 3), factor(2, 2)]
        self.design = Design(Categorical(range(UNITS), unit), own, common)
        self.x, self.c = (np.hstack([f.basis[f.codes] for f in each]) for each in (own, common))

        f = rng.normal(size=(UNITS, 3))
        terms = Terms(*np.nonzero(rng.random((CONTEXT, 3)) < 0.7)[::-1])
        self.shared = len(terms.story_entry) + COMMON
        own_priors = np.array([covariance(OWN) for _ in range(UNITS)])
        self.prior = Prior(f, terms, CONTEXT, covariance(self.shared), own_priors)
        self.dense_prior = block_diag(self.prior.shared, *own_priors)
        self.z = self.dense(unit, self.x, self.c)

    def dense(self, unit, x, c):
        terms = self.prior.terms
        by_terms = self.prior.f[unit][:, terms.story_entry] * x[:, terms.context_entry]
        own = np.eye(UNITS)[unit][:, :, None] * x[:, None]
        return np.hstack([by_terms, c, own.reshape(len(x), -1)])

    def predict(self, weights):
        return np.concatenate([part for _, part in self.design.times(weights)])

    def solve(self, y):
        gram = self.design.gram(np.arange(len(y)), np.ones(len(y)))
        return Posterior(NormalEquations(gram, self.design.sums(y, [(slice(None), 1)])), self.prior)


@pytest.mark.parametrize("rows", [60, 5000])  # with many rows, factors share blocks
def test_the_design_multiplies_as_its_dense_form_does(rows):
    rng = np.random.default_rng(0)
    unit = rng.integers(UNITS, size=rows)
    problem = Problem(unit, rng)
    weights = Weights(rng.normal(size=(UNITS, OWN)), rng.normal(size=COMMON))
    expected = (problem.x * weights.own[unit]).sum(axis=1) + problem.c @ weights.common
    np.testing.assert_allclose(problem.predict(weights), expected, atol=1e-9)

    through_gram = problem.design.gram(np.arange(rows), np.full(rows, 2)).times(weights)
    through_rows = problem.design.sums(expected, [(slice(0, 9), 2), (slice(9, None), 2)])
    for found in (through_gram, through_rows):
        np.testing.assert_allclose(found.common, 2 * expected @ problem.c, atol=1e-8)
        np.testing.assert_allclose(found.own[1], 2 * expected * (unit == 1) @ problem.x, atol=1e-8)


def test_block_elimination_equals_one_dense_bayesian_regression():
    rng = np.random.default_rng(1)
    problem = Problem(rng.integers(UNITS, size=60), rng)
    y = rng.normal(size=60)
    posterior = problem.solve(y)

    z = problem.z
    shared = slice(problem.shared)
    precision = z.T @ z + np.linalg.inv(problem.dense_prior)
    covariance = np.linalg.inv(precision)
    expected = z @ covariance @ z.T @ y
    np.testing.assert_allclose(problem.predict(posterior.weights), expected, atol=1e-9)
    np.testing.assert_allclose(posterior.shared_covariance, covariance[shared, shared], atol=1e-9)

    marginal = z @ problem.dense_prior @ z.T + np.eye(60)
    information = z.T @ np.linalg.solve(marginal, z)
    np.testing.assert_allclose(posterior.shared_information, information[shared, shared], atol=1e-8)
    without_weights = multivariate_normal(np.zeros(60)).logpdf(y)
    evidence = multivariate_normal(cov=marginal).logpdf(y) - without_weights
    assert posterior.log_evidence() == pytest.approx(evidence, abs=1e-8)


def test_each_units_covariance_is_exact_when_the_common_weights_are_known():
    rng = np.random.default_rng(2)
    problem = Problem(rng.integers(UNITS, size=60), rng)
    common = slice(problem.shared - COMMON, problem.shared)
    for prior in (problem.prior.shared, problem.dense_prior):
        prior[common] = prior[:, common] = 0
    posterior = problem.solve(rng.normal(size=60))

    z = problem.z
    prior = problem.dense_prior
    information = z.T @ np.linalg.solve(z @ prior @ z.T + np.eye(60), z)
    covariance = prior - prior @ information @ prior
    for unit, found in enumerate(posterior.context_covariances()):
        entries = problem.dense([unit] * CONTEXT, np.eye(CONTEXT, OWN), np.zeros((CONTEXT, COMMON)))
        np.testing.assert_allclose(found, entries @ covariance @ entries.T, atol=1e-9)

    own = information[problem.shared :, problem.shared :].reshape(UNITS, OWN, UNITS, OWN)
    scale = rng.random(UNITS)
    expected = np.einsum("u,uiuj->ij", scale, own)
    np.testing.assert_allclose(posterior.own_information(scale), expected, atol=1e-8)


@pytest.mark.parametrize("visits", [600, 60_000])  # with many, the gram is from a sample
def test_newtons_method_reaches_scikit_learns_logistic_ridge(visits):
    rng = np.random.default_rng(3)
    story = rng.integers(UNITS, size=visits)
    each_apart = {"visit": np.arange(visits)}
    table = Table([visit_counts(0, story, rng.random(visits) < 0.3, shown=each_apart)])
    problem = Problem(table.story.codes, rng)
    whitened = problem.z @ np.linalg.cholesky(problem.dense_prior)
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(whitened, table.finishes)

    units = Units(np.arange(UNITS), np.ones(UNITS), problem.prior.f)
    likelihood = Logistic(table, problem.design, units)
    (likelihood.overall,) = theirs.intercept_
    day_weight = np.ones(1)
    for _ in range(20):
        likelihood.dispersion = 1.0
        posterior = Posterior(likelihood.equations(day_weight), problem.prior)
        likelihood.move_to(posterior.weights, day_weight)
    ours = problem.predict(likelihood.weights)
    np.testing.assert_allclose(ours, whitened @ theirs.coef_[0], atol=1e-8)
