"""The demo: a simulated app, served each day by the snapshot of the real job's last night."""

import shutil
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np

from nightly_bandit.alerts import alert_night
from nightly_bandit.build import build_snapshot
from nightly_bandit.days import last_complete_day
from nightly_bandit.demo.logs import ChooseMany, load, serve_day, story_table
from nightly_bandit.demo.on_call import pager
from nightly_bandit.errors import SettingsError
from nightly_bandit.job import Job
from nightly_bandit.nightly import run_night
from nightly_bandit.record import NightRecord
from nightly_bandit.serving import Policy
from nightly_bandit.serving.chooser import Chooser
from nightly_bandit.settings import DEFAULT_FILE, AlertSettings, Settings, load_settings
from nightly_bandit.simulation.app import App
from nightly_bandit.simulation.world import World

_SETTINGS = """\
# Written by `nightly-bandit demo`, which replaces it and its simulated data when run again.
timezone = "Asia/Kolkata"
"""
_WAREHOUSE = "warehouse.duckdb"
_BROKEN_SHARE = 0.6  # of one day's visits, which a broken server answers at random


def run_demo(
    folder: Path,
    days: int,
    visits: int,
    through_airflow: bool,
    progress: Callable[[str], None],
    show: Callable[[str], None],
) -> Iterator[NightRecord]:
    """The record of each night, the last of which is yesterday's."""
    config = _prepare(folder)
    # Not the environment's: a simulated night must never reach a real store or pager.
    settings = load_settings(config, environment=False)
    start = last_complete_day(settings) - timedelta(days - 1)
    app = App(World(visits=visits), days, seed=7, start=start)
    broken_day = max(days - 4, 1)
    with pager(show) as route:
        settings = settings.model_copy(
            update={"alerts": AlertSettings.model_validate({"urls": [route]})}
        )
        for day in range(days):
            progress(f"Simulating {start + timedelta(day)}")
            broken_share = _BROKEN_SHARE if day == broken_day else 0
            logs = serve_day(app, day, settings.zone, _policy(app, day, settings), broken_share)
            load(folder / _WAREHOUSE, logs, story_table(app, day))
            with Job(settings, progress) as job:
                record = run_night(job, start + timedelta(day))
            yield record
            alert_night(settings, record)


def _policy(app: App, day: int, settings: Settings) -> ChooseMany:
    if day == 0:  # no history: every story ties
        untrained = build_snapshot(app.start - timedelta(1), [], {}, settings)
        approved = {
            app.stories[i]: app.features[app.stories[i]] for i in np.flatnonzero(app.approved)
        }
        return Chooser(untrained, approved, reviewed=True).choose_many
    policy = Policy.load(settings.store_url)
    for number in np.flatnonzero(app.approved & (app.released == day)):
        policy.add_story(app.stories[number], app.features[app.stories[number]])
    return policy.choose_many


def _prepare(folder: Path) -> Path:
    """An empty demo folder. One that holds anything else is left alone."""
    config = folder / DEFAULT_FILE
    try:
        if config.is_file() and config.read_bytes() == _SETTINGS.encode():
            (folder / _WAREHOUSE).unlink(missing_ok=True)
            (folder / f"{_WAREHOUSE}.wal").unlink(missing_ok=True)
            shutil.rmtree(folder / "store", ignore_errors=True)
        elif folder.exists() and any(folder.iterdir()):
            raise SettingsError(
                f"{folder} holds files that are not an untouched demo's. Give an empty or new folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        config.write_bytes(_SETTINGS.encode())
    except OSError as error:
        raise SettingsError(f"Cannot write to {folder}: {error.strerror}.") from None
    return config
