"""The alerts raised over healthy simulated nights, each run whole: checks, guard and findings.

python -m benchmarks.healthy_nights [--seed 0] [APP ...]

Each app serves every day from its own live snapshot. Its calendar is drawn from the seed.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import numpy as np

from nightly_bandit.alerts.wording import alerts_of
from nightly_bandit.cli.common import table
from nightly_bandit.config.days import window_of
from nightly_bandit.config.settings import Settings, load_settings
from nightly_bandit.data.categorical import Bools, Categorical, Floats, Ints
from nightly_bandit.demo.logs import log_day
from nightly_bandit.errors import BadData
from nightly_bandit.night.record import record_failure
from nightly_bandit.night.steps import build_night, start_night
from nightly_bandit.quality.window import Days
from nightly_bandit.simulation.app import App, Arrivals
from nightly_bandit.simulation.offers import Memory
from nightly_bandit.simulation.world import WORLDS, World
from nightly_bandit.store import Store
from nightly_bandit.store.night_record import NightRecord
from nightly_bandit.warehouse import History, Warehouse

REQUIRED = "impression_id, shown_at, story_id, language, genre, device"
SPRING = date(2026, 2, 23)  # New York's clocks go forward on 8 March
AUTUMN = date(2026, 10, 12)  # London's go back on 25 October


@dataclass(frozen=True)
class Setup:
    world: str
    visits: int
    days: int = 28
    columns: str = "*"
    timezone: str = "UTC"
    start: date = SPRING


APPS = {
    "tiny": Setup("segments", 60),
    "very-small": Setup("standard", 300, timezone="Europe/London", start=AUTUMN),
    "required-columns": Setup("segments", 1000, columns=REQUIRED),
    "candidates-only": Setup("hits", 2000, columns=f"{REQUIRED}, candidates"),
    "personal-ranker": Setup("standard", 2000, columns=REQUIRED),
    "ranker-swap": Setup("ranker-breaks", 3000),
    "rereads": Setup("rereads", 3000),
    "high-rate": Setup("common", 3000, timezone="America/New_York"),
    "low-rate": Setup("rare", 5000, timezone="Asia/Kolkata"),
    "taste-change": Setup("taste-change", 10_000),
    "medium": Setup("standard", 10_000, days=16),
    "large": Setup("segments", 40_000, days=12),
}


@dataclass(frozen=True)
class Event:
    """Factors on a day's visits and finish rates. A language's, or an hour's, come on top."""

    visits: float = 1
    rate: float = 1
    language_visits: float = 1
    language_rate: float = 1
    pushed_visits: float = 0  # of the day's, in one more hour
    pushed_rate: float = 1


EVENTS = (
    Event(visits=2.5, rate=1.6),  # a festival
    Event(language_visits=3, language_rate=2),  # one language's festival
    Event(visits=0.3, rate=0.7),  # a holiday
    Event(pushed_visits=0.6, pushed_rate=0.45),  # a push notification
    Event(visits=4, rate=0.6),  # a launch
)
EVENTFUL = 0.35  # share of days
WEEKEND = 1.3
WEEKEND_MORNING = 0.3  # of the visits before 09:00


class EventfulApp(App):
    """Also gains a language in its second week, and tablets in its third."""

    def __init__(self, world: World, days: int, seed: int, start: date, zone: ZoneInfo) -> None:
        # Readers enough for a launch on a weekend.
        super().__init__(replace(world, visits=2 * world.visits), days, seed, start)
        self.world = world
        self._zone = zone

    def event(self, day: int) -> tuple[Event, int]:
        """With the hour of any push notification."""
        rng = np.random.default_rng([self.seed, 9, day])
        event = EVENTS[rng.integers(len(EVENTS))] if rng.random() < EVENTFUL else Event()
        return event, int(rng.integers(8, 24))

    def visits(self, day: int) -> Arrivals:
        event, push_hour = self.event(day)
        weekend = (self.start + timedelta(day)).weekday() >= 5
        factor = event.visits * event.language_visits * (1 + event.pushed_visits)
        usual = self.world
        self.world = replace(usual, visits=round(usual.visits * factor * WEEKEND**weekend))
        visits = super().visits(day)
        self.world = usual

        rng = np.random.default_rng([self.seed, 10, day])
        pushed = rng.random(len(visits)) < event.pushed_visits / (1 + event.pushed_visits)
        second = np.where(pushed, push_hour * 3600 + visits.second % 3600, visits.second)
        on_the_clock = self._hours_of(visits.day)
        second = (second * len(on_the_clock) // 24).astype(np.int32)
        hours = Categorical(visits.contexts["hour"].values, on_the_clock[second // 3600])
        visits = replace(visits, second=second, contexts={**visits.contexts, "hour": hours})

        comes = np.where(_has(visits, "language", "ta"), 1, 1 / event.language_visits)
        comes[weekend & (second < 9 * 3600)] *= WEEKEND_MORNING
        comes[(day < 9) & _has(visits, "language", "bn")] = 0
        comes[(day < 15) & _has(visits, "device", "tablet")] = 0
        rows = np.flatnonzero(rng.random(len(visits)) < comes)
        return visits[rows[np.argsort(second[rows])]]

    def log_odds(self, visits: Arrivals, story: Ints) -> tuple[Floats, Floats]:
        event, push_hour = self.event((visits.day - self.start).days)
        factor = np.full(len(visits), event.rate, float)
        factor[_has(visits, "language", "ta")] *= event.language_rate
        factor[visits.second // 3600 == push_hour] *= event.pushed_rate
        start, stay = super().log_odds(replace(visits, second=visits.second % 86_400), story)
        return start + np.log(factor)[:, None], stay

    def _hours_of(self, day: date) -> Ints:
        """The local hour of each hour since midnight: 23 or 25 of them when the clocks change."""
        midnight = datetime.combine(day, time(), self._zone).astimezone(UTC)
        local = [(midnight + timedelta(hours=n)).astimezone(self._zone) for n in range(25)]
        return np.array([moment.hour for moment in local if moment.date() == day])


def _has(visits: Arrivals, feature: str, level: str) -> Bools:
    return visits.contexts[feature].apply(lambda levels: level in levels, bool)


def settings_in(folder: Path, timezone: str = "UTC", columns: str = "*") -> Settings:
    folder.mkdir(exist_ok=True)
    config = folder / "nightly-bandit.toml"
    source = "impressions" if columns == "*" else f"SELECT {columns} FROM impressions"
    config.write_text(f'timezone = "{timezone}"\nwarehouse.impressions = "{source}"\n')
    return load_settings(config, environment=False)


def nights(app: App, settings: Settings, days: int, run_last: bool = True) -> Iterator[NightRecord]:
    """Serve and log each day, then run its night. Each day is counted once."""
    store = Store(settings.store_url)
    memory = Memory(app)
    counted: Days = {}
    for number in range(days):
        log_day(app, number, settings, memory=memory)
        if number == days - 1 and not run_last:
            return
        day = app.start + timedelta(number)
        try:
            with Warehouse(settings) as warehouse:  # closed again for the next day's loader
                history = History(warehouse, counted=counted)
                started = store.snapshots.start_time()
                record = build_night(
                    history, store, start_night(warehouse, store, day), day, started
                )
                counted = history.read(window_of(day, settings))
        except BadData as error:
            record = record_failure(settings, day, error)
        yield record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", default=list(APPS), metavar="APP")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = []
    totals = Counter[str]()
    for name in arguments.apps:
        setup = APPS[name]
        world = replace(WORLDS[setup.world], visits=setup.visits)
        seed = arguments.seed * len(APPS) + list(APPS).index(name)
        app = EventfulApp(world, setup.days, seed, setup.start, ZoneInfo(setup.timezone))
        count = Counter[str]()
        heard = set()
        with TemporaryDirectory() as folder:
            settings = settings_in(Path(folder), setup.timezone, setup.columns)
            for record in nights(app, settings, setup.days):
                count["nights"] += 1
                for alert in alerts_of(record):
                    if alert.once and alert.cause in heard:
                        continue
                    heard.add(alert.cause)
                    count["pages" if alert.pages else "notices"] += 1
                    print(
                        f"{name}, {'PAGE' if alert.pages else 'notice'}: {alert.title}", flush=True
                    )
        rows.append((name, setup.visits, count["nights"], count["pages"], count["notices"]))
        totals += count
        print(f"{name}: {dict(count)}", file=sys.stderr)
    rows.append(("All", 0, totals["nights"], totals["pages"], totals["notices"]))
    print(table(["App", "Visits a day", "Nights", "Pages", "Notices"], rows))


if __name__ == "__main__":
    main()
