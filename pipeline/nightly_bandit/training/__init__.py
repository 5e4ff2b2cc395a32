"""Fitting: counts in, a `Model` out. docs/model.md describes the model; start at `hybrid_fit.py`.

Ways in
    build             a window's counts to a snapshot
    baselines         the fit and its rivals, for `simulate` and `evaluate`
    estimator         the fit as a scikit-learn classifier
The models
    disjoint          a ridge regression for each story
    hybrid_fit        the default: its parts, and the rounds that fit them
    hybrid, trials    what of that fit is served, and how fast new stories must be shown
The columns
    table             the window's counts, as rows
    context_features  `x`, the reader's; `layouts` and `level_effects` choose its entries
    story_features    `f`, the story's
    common_effects    `c`, the same for every story, from `curves`, `time_effects` and `cold_start`
    cohorts           the units: a unit is one story, or seldom-shown ones that are fitted as one
The weights
    design            products with the design matrix
    logistic          the normal equations of a Newton step, with a gram from `row_sample`
    posterior         their solution
The priors
    components        variance components, and their update
    term_prior        of the terms `f[i] x[j]`, which all stories share
    own_prior         of each unit's own weights
    forgetting        changes within the window, and the weight of the days before one
Throughout
    constants         the tuned numbers
    score_test        whether residuals are larger than chance gives

"Shared" weights are the terms' followed by the common ones. Arrays over days start at the last.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.counts import Counts
from nightly_bandit.policy.model import Model, StoryFeatures
from nightly_bandit.training.disjoint import fit_disjoint
from nightly_bandit.training.hybrid import fit_hybrid

FIT_VERSION = 3  # part of every snapshot id: raise it when the same counts give another model
_THREADS = ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """The matrices are small: on a busy machine, BLAS threads make the fit three times slower."""
    limit: AbstractContextManager[object] = _THREADS.limit(limits=1, user_api="blas")
    return limit


def fit(days: Sequence[Counts], stories: Mapping[str, StoryFeatures], settings: Settings) -> Model:
    """The configured model of these days, oldest first. Days may be empty, or absent altogether.

    Of `stories`, only those shown in `days` have a bearing on the result.
    """
    with one_blas_thread():
        if settings.model.kind == "disjoint":
            return fit_disjoint(days, settings)
        return fit_hybrid(days, stories, settings)
