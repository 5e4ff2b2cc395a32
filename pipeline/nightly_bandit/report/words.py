"""Numbers and dates as the page spells them. Each function is also a filter in the templates."""

from datetime import date

UNKNOWN = "\N{EN DASH}"


def percent(share: float | None, digits: int | None = None) -> str:
    """By default to one decimal, or to two under 2%, where real finish rates may lie."""
    if share is None:
        return UNKNOWN
    if digits is None:
        digits = 2 if 0 < share < 0.02 else 1
    return f"{share:.{digits}%}"


def percent_above(share: float, cap: float) -> str:
    """With enough decimals that a share just over the cap does not read as equal to it."""
    digits = next((n for n in range(1, 6) if percent(share, n) != percent(cap, n)), 6)
    return percent(share, digits)


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def count(value: int, one: str, many: str = "") -> str:
    return f"{value:,} {one if value == 1 else many or one + 's'}"


def times(ratio: float | None) -> str:
    return UNKNOWN if ratio is None else f"{ratio:.1f}\N{MULTIPLICATION SIGN}"


def short_day(day: date | None) -> str:
    return f"{day.day}\N{NO-BREAK SPACE}{day:%b}" if day else UNKNOWN


def long_day(day: date) -> str:
    return f"{day:%A} {day.day} {day:%B %Y}"
