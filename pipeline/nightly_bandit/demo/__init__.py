"""The demo: a simulated app, served each day by the snapshot of the real job's last night."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from nightly_bandit.alerts import alert_night
from nightly_bandit.config.days import last_complete_day
from nightly_bandit.config.settings import DEFAULT_FILE, AlertSettings, load_settings
from nightly_bandit.demo.logs import WAREHOUSE, log_day
from nightly_bandit.demo.on_call import pager
from nightly_bandit.errors import SettingsError
from nightly_bandit.night.steps import run_night
from nightly_bandit.report import REPORT_FILE, write_report
from nightly_bandit.simulation.app import App
from nightly_bandit.simulation.offers import Memory
from nightly_bandit.simulation.world import WORLDS
from nightly_bandit.store import Store
from nightly_bandit.store.night_record import NightRecord

_SETTINGS = b"""\
# Written by `nightly-bandit demo`, which replaces it and its simulated data when run again.
timezone = "Asia/Kolkata"

[features]
candidate = ["rank", "score", "seen"]
"""
_EARLIER_SETTINGS = _SETTINGS.partition(b"\n[features]")[0]  # a demo from before those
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
    if through_airflow and not find_spec("airflow"):
        raise SettingsError("--airflow needs the `airflow` extra. Install it, or leave that out.")
    config = _prepare(folder)
    # Not the environment's: a simulated night must never reach a real store or pager.
    settings = load_settings(config, environment=False)
    start = last_complete_day(settings) - timedelta(days - 1)
    app = App(replace(WORLDS["standard"], visits=visits), days, seed=7, start=start)
    memory = Memory(app)
    with pager(show) as route:
        alerts = AlertSettings.model_validate({"urls": [route]})
        settings = settings.model_copy(update={"alerts": alerts})
        for number in range(days):
            day = start + timedelta(number)
            progress(f"Simulating {day}")
            broken_share = _BROKEN_SHARE if number == max(days - 4, 1) else 0
            if broken_share:
                show(f"Staged, to trip the guard: on {day} a broken server chooses at random.")
            log_day(app, number, settings, broken_share, memory)
            if through_airflow and number == days - 1:
                from nightly_bandit.demo.local_airflow import run_dag_once  # also run as a script

                progress(f"Running {day} through the Airflow DAG")
                with TemporaryDirectory() as home:
                    run_dag_once(config.absolute(), day, [route], Path(home))
                yield Store(settings.store_url).records.nights(1)[0]
            else:
                yield (record := run_night(settings, day, progress=progress))
                alert_night(settings, record)
    progress("Writing the report")
    write_report(settings, folder / REPORT_FILE)


def _prepare(folder: Path) -> Path:
    """An empty demo folder. One that holds anything else is left alone."""
    config = folder / DEFAULT_FILE
    try:
        if config.is_file() and config.read_bytes() in (_SETTINGS, _EARLIER_SETTINGS):
            (folder / WAREHOUSE).unlink(missing_ok=True)
            (folder / f"{WAREHOUSE}.wal").unlink(missing_ok=True)
            shutil.rmtree(folder / "store", ignore_errors=True)
        elif folder.exists() and any(folder.iterdir()):
            raise SettingsError(
                f"{folder} holds more than an untouched demo. Give an empty or new folder."
            )
        folder.mkdir(parents=True, exist_ok=True)
        config.write_bytes(_SETTINGS)
    except OSError as error:
        raise SettingsError(f"Cannot write to {folder}: {error.strerror}.") from None
    return config
