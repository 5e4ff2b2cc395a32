"""Phrases that notes and the command line share."""

from collections.abc import Sequence
from datetime import date


def span(days: Sequence[date]) -> str:
    return str(days[0]) if len(days) == 1 else f"{len(days)} days from {days[0]} to {days[-1]}"
