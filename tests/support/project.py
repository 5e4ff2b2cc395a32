"""A user's folder: a settings file, a warehouse and a store."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import duckdb
import numpy as np
import psycopg
import pyarrow

from nightly_bandit.config.settings import load_settings
from nightly_bandit.night.steps import run_night
from nightly_bandit.night.stories import sync_stories
from nightly_bandit.store import Store
from nightly_bandit.warehouse import History, Warehouse
from tests.support import REPOSITORY

COMMAND = Path(sys.executable).with_name("nightly-bandit")
DAY = date(2026, 3, 14)
BARE_SOURCES = {
    "impressions": "SELECT impression_id, shown_at, story_id FROM impressions",
    "finishes": "SELECT impression_id, finished_at FROM finishes",
    "stories": "",
}


def ago(days):
    return DAY - timedelta(days)


class Project:
    """On DuckDB, or on PostgreSQL if given its URL. Starts with the reference schema."""

    def __init__(self, folder, url=None, schema=True):
        folder.mkdir(exist_ok=True)
        self.folder, self.url, self.store = folder, url, folder / "store"
        self.config = folder / "nightly-bandit.toml"
        self._values = {"warehouse": {"url": url}} if url else {}
        self.configure()
        if schema:
            self.sql((REPOSITORY / "sql" / "schema.sql").read_text())

    def configure(self, **values):
        """As in `configure(timezone="Asia/Kolkata", model={"kind": "disjoint"})`. Calls add up."""
        for key, value in values.items():
            self._values[key] = (
                self._values.get(key, {}) | value if isinstance(value, dict) else value
            )
        lines = []
        for key, value in self._values.items():
            pairs = value.items() if isinstance(value, dict) else [("", value)]
            for inner, each in pairs:
                name = f"{key}.{inner}" if inner else key
                lines.append(f"{name} = {json.dumps(each, ensure_ascii=False, default=str)}\n")
        self.config.write_text("".join(lines), encoding="utf-8")
        return self

    @property
    def settings(self):
        return load_settings(self.config)

    def connect(self):
        if self.url:
            return psycopg.connect(self.url, autocommit=True)
        return duckdb.connect(self.folder / "warehouse.duckdb").execute("SET TimeZone = 'UTC'")

    def sql(self, statement):
        with self.connect() as warehouse:
            result = warehouse.execute(statement)
            return result.fetchall() if result.description else None

    def insert(self, table, rows):
        """Rows as dictionaries with the same keys."""
        if not rows:
            return
        columns = ", ".join(f'"{name}"' for name in rows[0])
        with self.connect() as warehouse:
            if self.url:
                with warehouse.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(list(row.values()))
            else:
                warehouse.register("loaded", pyarrow.Table.from_pylist(rows))
                warehouse.execute(f"INSERT INTO {table} ({columns}) FROM loaded")

    def approve(self, *stories, status="approved"):
        listed = ", ".join(f"'{story}'" for story in stories)
        self.sql(f"DELETE FROM stories WHERE story_id IN ({listed})")
        self.insert("stories", [{"story_id": story, "status": status} for story in stories])

    def fill(self, days=3, last=DAY, **options):
        """Simulated days of an ordinary app, up to `last`. See `ordinary_day` for the options."""
        self.approve(*STORIES)
        logs = [ordinary_day(last - timedelta(back), **options) for back in reversed(range(days))]
        self.insert("impressions", [row for impressions, _ in logs for row in impressions])
        self.insert("finishes", [row for _, finishes in logs for row in finishes])
        return self

    def night(self, day=DAY, accept_data=False):
        """One night in this process, with no alerts."""
        return run_night(self.settings, day, accept_data)

    @contextmanager
    def history(self):
        with Warehouse(self.settings) as warehouse:
            yield History.of(warehouse, Store(self.store))

    def sync_stories(self):
        with Warehouse(self.settings) as warehouse:
            return sync_stories(warehouse, Store(self.store))

    def command(self, *arguments, **environment):
        """The real command, in its own process."""
        return subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )


STORIES = ("a", "b", "c", "d")
LEADERS = {"hi": "a", "ta": "b", "en": "c"}


def ordinary_day(day, visits=3000, explore=0.1, rate=0.3):
    """Each language has its own best story, finished at `rate`; the others get a third of that.

    Exactly `explore` of the visits show another story. Times are spread over the UTC day.
    """
    rng = np.random.default_rng(day.toordinal())
    exploring = rng.permutation(visits) < round(explore * visits)
    impressions, finishes = [], []
    for number, (draw, luck) in enumerate(
        zip(rng.integers(3, size=(visits, 4)).tolist(), rng.random(visits), strict=True)
    ):
        language = list(LEADERS)[draw[0]]
        leader = LEADERS[language]
        story = [s for s in STORIES if s != leader][draw[1]] if exploring[number] else leader
        shown_at = datetime.combine(day, time(), UTC) + timedelta(days=number / visits)
        impressions.append(
            {
                "impression_id": f"{day}-{number}",
                "shown_at": shown_at,
                "story_id": story,
                "language": language,
                "genre": ("horror", "myth", "horror,myth")[draw[2]],
                "device": "tablet" if draw[3] == 0 else "phone",
                "candidates": ",".join(STORIES),
                "propensity": explore / 3 if exploring[number] else 1 - explore,
                "leader_id": leader,
            }
        )
        if luck < (rate / 3 if exploring[number] else rate):
            finished_at = shown_at + timedelta(minutes=5)
            finishes.append(
                {"impression_id": f"{day}-{number}", "finished_at": finished_at, "progress": 0.9}
            )
    return impressions, finishes
