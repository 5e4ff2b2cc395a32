"""Real servers, and logs to put in them."""

import os
import socket
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
OPEN_BANDIT_LOGS = [f"{by}_{of}" for by in ("random", "bts") for of in ("all", "men", "women")]
_PUBLISHED = {
    "obd": "the Open Bandit Dataset's sample, by ZOZO, Inc., in the `obp` 0.4.1 package",
    "uci": "Mushroom and Statlog (Shuttle), in the UCI Machine Learning Repository",
    "known_answers.json": "values from MABWiser's and vw-estimators' tests, and from `obp` 0.5.5",
}


def unavailable(reason):
    """On a laptop a missing server skips its tests. In CI it fails them."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_data(name):
    """Public data that the repository does not hold."""
    folder = REPOSITORY.parent / "shared"
    if not folder.exists():
        pytest.skip(f"needs {_PUBLISHED[name.partition('/')[0]]}")
    path = folder / "data" / name
    assert path.exists(), f"{path} is missing"
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
