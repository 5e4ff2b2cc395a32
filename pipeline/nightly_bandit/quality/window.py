"""The days that one night's model learns from. Judged afresh each night, from counts alone."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date

from nightly_bandit.data.counts import Counts
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.errors import BadData
from nightly_bandit.quality.days import EMPTY, Day, Verdict, judge_day
from nightly_bandit.quality.faults import Accepted, Fault, Slice
from nightly_bandit.quality.lasting import Acceptance
from nightly_bandit.quality.profile import Axes, Peers, Profile

Days = Mapping[date, DayLog | BadData]  # each day's log, or why its rows cannot be read


@dataclass(frozen=True)
class Window:
    logs: list[DayLog]  # the sound part of each day that has enough of one, oldest first
    left_out: dict[date, str]  # the other days, and why
    verdicts: Mapping[date, Verdict]  # of each day that can be read

    @property
    def counts(self) -> list[Counts]:
        return [log.counts for log in self.logs]

    @property
    def faults(self) -> list[Fault]:
        """All that were found and are not accepted, oldest first."""
        return [fault for verdict in self.verdicts.values() for fault in verdict.faults]

    def faults_on(self, day: date) -> list[Fault]:
        return self.verdicts[day].faults if day in self.verdicts else []

    def slices_left_out(self, day: date) -> list[Slice]:
        return self.verdicts[day].slices if day in self.verdicts else []


def judge(days: Days, accepted: Accepted) -> Window:
    """`days` is oldest first."""
    readable = {day: Day.of(log) for day, log in days.items() if isinstance(log, DayLog)}
    verdicts = _verdicts(readable, accepted)
    logs = []
    left_out = {}
    for day, log in days.items():
        if isinstance(log, BadData):
            left_out[day] = str(log)
        elif verdicts[day].sound:
            logs.append(readable[day].without(verdicts[day].slices))
        elif causes := [fault.message for fault in verdicts[day].faults if not fault.minor]:
            left_out[day] = "; ".join(causes)
        elif day not in accepted:
            left_out[day] = EMPTY
    return Window(logs, left_out, verdicts)


def _verdicts(days: Mapping[date, Day], accepted: Accepted) -> dict[date, Verdict]:
    with_rows = {day: each for day, each in days.items() if len(each.log.shows)}
    acceptance = Acceptance(accepted, days)
    with ThreadPoolExecutor(2) as pool:  # a profile is a few passes over its day's rows
        axes = Axes.shared_by(pool.map(Day.profile, with_rows.values()))
    logged = {day: each.profile().on(axes) for day, each in days.items()}
    sound: list[Profile] = []
    verdicts = {}
    for day, each in days.items():
        peers = Peers(tuple(sound), [logged[other] for other in with_rows if other != day])
        verdict = judge_day(each, logged[day], peers, acceptance.accepts)
        verdicts[day] = verdict
        if verdict.sound:
            sound.append(verdict.sound)
    return verdicts
