"""What a fit produces and a snapshot holds. Both kinds of model come to this one shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nightly_bandit.categorical import Floats, Ints
from nightly_bandit.features import Encoder

StoryFeatures = Mapping[str, object]  # text, numbers or None, as the stories source has them


@dataclass(frozen=True)
class SharedPart:
    """What is believed of a story before its first show, given its features `f` (`f[0]` is 1)."""

    weights: Floats  # [p, d]: the story's weights are `f @ weights`
    covariance: Floats  # [p, p, triangle]: its covariance is the sum of f[i] f[j] covariance[i, j]

    def prior(self, stories: Sequence[StoryFeatures]) -> tuple[Floats, Floats]:
        """Weights and covariance for stories that the fit never saw."""
        f = np.ones((len(stories), 1))
        return f @ self.weights, np.einsum("si,sj,ijt->st", f, f, self.covariance, optimize=True)


@dataclass(frozen=True)
class Model:
    """For each story, `x' weights` and its variance `x' covariance x`."""

    kind: Literal["hybrid", "disjoint"]
    encoder: Encoder
    stories: Sequence[str]
    shows: Ints  # [stories]: in the window
    weights: Floats  # [stories, d]
    covariance: Floats  # [stories, triangle]: the upper triangle, row by row
    shared: SharedPart
    alpha: float
    learned: Mapping[str, Any]  # the strengths that the fit used, for people to read
