"""Time and peak memory of `evaluate` on 14 simulated days, as a whole process.

python benchmarks/evaluate_speed.py [--folder DIR] [--visits 200000] [--rankings 8] [--tune]

The logs hold 14 earlier days too, so every model learns from a full window, and two variants.
They are kept in the folder, if one is given, for the next run.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

START = date(2026, 3, 2)
DAYS = 28
EVALUATED = 14


def simulate(config: Path, visits: int, rankings: int) -> None:
    """Each day is served by the default model of the night before."""
    import numpy as np
    import pyarrow as pa

    from nightly_bandit.config.settings import Settings
    from nightly_bandit.data.counts import Counts
    from nightly_bandit.demo.logs import load, serve_day, story_table
    from nightly_bandit.night.steps import run_night
    from nightly_bandit.serving.chooser import Chooser
    from nightly_bandit.simulation.app import App
    from nightly_bandit.simulation.world import World
    from nightly_bandit.training.build import build_snapshot
    from nightly_bandit.warehouse import Warehouse

    os.chdir(config.parent)
    settings = Settings()
    file = Path("warehouse.duckdb")
    file.unlink(missing_ok=True)
    app = App(World(visits=visits, rankings=rankings), DAYS, seed=1, start=START)
    approved = {app.stories[i]: app.features[app.stories[i]] for i in np.flatnonzero(app.approved)}
    history: list[Counts] = []
    for number in range(DAYS):
        day = START + timedelta(number)
        print(f"Simulating {day}", end="\r", file=sys.stderr)
        snapshot = build_snapshot(day - timedelta(1), history[-14:], approved, settings)
        logs = serve_day(app, number, settings.zone, Chooser(snapshot, approved, True).choose_many)
        reader = logs["impressions"]["reader_id"].cast(pa.int64()).to_numpy()
        variant = pa.array(np.where(reader % 10 == 3, "copy", "control"))
        logs["impressions"] = logs["impressions"].append_column("variant", variant)
        load(file, logs, story_table(app, number))
        with Warehouse(settings) as warehouse:
            history.append(warehouse.day_log(day).counts)
    config.touch()
    for number in (DAYS - EVALUATED - 1, DAYS - 1):  # the store then has what nights would leave
        run_night(settings, START + timedelta(number))


def measure(command: str, config: Path) -> None:
    first, last = (str(START + timedelta(day)) for day in (DAYS - EVALUATED, DAYS - 1))
    program = Path(sys.executable).with_name("nightly-bandit")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("NIGHTLY_BANDIT_")}
    started = time.perf_counter()
    with subprocess.Popen(
        [program, command, "--from", first, "--to", last, "--config", config], env=environment
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(
        f"\n{command}: {time.perf_counter() - started:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {peak:.0f} MB at the peak "
        f"(load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--visits", type=int, default=200_000, help="a day")
    parser.add_argument("--rankings", type=int, default=8, help="candidate lists a language a day")
    parser.add_argument("--tune", action="store_true", help="time `tune` instead")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch).resolve() / f"{options.visits}-{options.rankings}"
        config = folder / "nightly-bandit.toml"
        if not config.exists():
            folder.mkdir(parents=True, exist_ok=True)
            # In its own process: a child's peak memory starts from its parent's.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(simulate, (config, options.visits, options.rankings))
        measure("tune" if options.tune else "evaluate", config)


if __name__ == "__main__":
    main()
