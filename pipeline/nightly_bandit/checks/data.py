"""Which days of a window are fit to learn from. Judged afresh each night, from counts alone."""

from collections.abc import Collection, Mapping
from datetime import date

from nightly_bandit.checks.profile import Profile, align
from nightly_bandit.checks.shortfalls import Shortfalls, among

EMPTY = "there are no impressions"
_SHOWS_THAT_NEED_A_FINISH = 5000  # even a finish rate of 0.3% gives 15


def faulty_days(profiles: Mapping[date, Profile], accepted: Collection[date]) -> dict[date, str]:
    """Each day that fails and is not accepted, with the cause."""
    faults = {
        day: fault
        for day, profile in profiles.items()
        if day not in accepted and (fault := _fault_in_itself(profile))
    }
    days = [day for day in sorted(profiles) if day not in faults and profiles[day].shows.any()]
    if len(days) < 2:
        return faults
    shortfalls = Shortfalls(align([profiles[day] for day in days]))
    # An accepted day may start a new normal, so the days from it on are an era of their own.
    era = [sum(each <= day for each in accepted) for day in days]
    before_first = [fault for day, fault in faults.items() if day < days[0]]
    logging_began = set(before_first) == {EMPTY}

    def sound(day: int, others: list[int]) -> bool:
        if days[day] in accepted:
            return True
        fault = shortfalls.find(day, others, starts_late=day == 0 and logging_began)
        same_era = [other for other in others if era[other] == era[day]]
        if fault and same_era and same_era != others:
            fault = shortfalls.find(day, same_era)
        if fault:
            faults[days[day]] = fault
        return not fault

    # First against earlier sound days, so that a long outage never becomes the norm; then
    # against later ones too, for the oldest days have none before them.
    passed: list[int] = []
    for day in range(len(days)):
        if sound(day, passed):
            passed.append(day)
    for day in passed[:-1]:
        sound(day, [other for other in passed if other != day])
    return dict(sorted(faults.items()))


def _fault_in_itself(profile: Profile) -> str | None:
    shows, finishes = profile.shows[0].sum(), profile.finishes.sum(axis=1)
    if not shows:
        return EMPTY
    if not finishes[0] and shows >= _SHOWS_THAT_NEED_A_FINISH:
        return f"finishes are missing: there are none for {shows:,.0f} impressions"
    rescaled = (profile.over_scale >= 5) & (profile.over_scale >= finishes / 4)
    if rescaled.any():
        worst = int((rescaled * profile.over_scale**2 / (finishes + 1)).argmax())
        return (
            f"progress looks like a 0-100 scale{among(profile.segments.values[worst])}: "
            f"{profile.over_scale[worst]:,.0f} of {finishes[worst]:,.0f} finishes are far above 1"
        )
    return None
