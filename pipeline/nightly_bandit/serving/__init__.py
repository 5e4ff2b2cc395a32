"""Serving: score, weigh, select. Needs only numpy and fsspec."""

from nightly_bandit.serving.chooser import Decision
from nightly_bandit.serving.policy import Policy

__all__ = ["Decision", "Policy"]
