"""Real servers, and logs to put in them."""

import os
import socket
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def unavailable(reason):
    """On a laptop a missing server skips its tests. In CI it fails them."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared_data(name):
    path = REPOSITORY.parent / "shared" / "data" / name
    if not path.exists():
        unavailable(f"{name} is outside data that the repository does not hold")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
