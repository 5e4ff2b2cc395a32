"""Nightly LinUCB for one big slot. An app needs only `Policy`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nightly_bandit.errors import BanditError, NoEligibleStory, StoreError

if TYPE_CHECKING:
    from nightly_bandit.serving import Decision, Policy

__all__ = ["BanditError", "Decision", "NoEligibleStory", "Policy", "StoreError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and DAG parsing do not pay for numpy.
    if name in ("Decision", "Policy"):
        return getattr(import_module("nightly_bandit.serving"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
