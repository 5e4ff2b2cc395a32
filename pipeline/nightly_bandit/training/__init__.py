"""Fitting: counts in, a `Model` out."""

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
