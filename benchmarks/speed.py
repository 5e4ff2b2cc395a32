"""The product beside its peers, as whole processes. `make bench` runs it."""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import COMMAND, LAST_DAY, Cost, measure

PARTS = ("nights", "large", "postgresql", "growth", "backfill", "serving", "sidecar", "commands")
_SIGNALS = {"signals": ("score", "seen")}
_BACKFILLED = 7  # nights


class Nights(NamedTuple):
    usual: Cost  # on the store of the night before
    first: Cost  # on an empty store, so that it counts the whole window


class Bench:
    def __init__(self, root: Path, postgresql_url: str | None, runs: int) -> None:
        self.root = root
        self.postgresql_url = postgresql_url
        self.runs = runs

    def nights(self) -> None:
        for name in ("small", "long-tail", "genres", "stories", "signals"):
            ours = self._night(name, self.runs)
            for peer in ("mabwiser", "ridge"):
                self._beside(name, ours, peer, self.root / name / "warehouse.duckdb", self.runs)

    def large(self) -> None:
        ours = self._night("large", runs=1)
        file = self.root / "large/warehouse.duckdb"
        self._beside("large", ours, "mabwiser", file, runs=1, days_per_chunk=1)

    def postgresql(self) -> None:
        if not self.postgresql_url:
            return
        print("On PostgreSQL:")
        self._module("warehouses", self.root, "long-tail", self.postgresql_url)
        sources = ("impressions", "finishes", "stories")
        warehouse = {source: f"nightly_bandit_bench.{source}" for source in sources}
        ours = self._night("long-tail", self.runs, warehouse | {"url": self.postgresql_url})
        for peer in ("mabwiser", "ridge"):
            self._beside("long-tail", ours, peer, self.postgresql_url, self.runs)

    def growth(self) -> None:
        for name in ("more-stories", "more-genres", "more-candidates", "more-days"):
            self._night(name, runs=1)

    def backfill(self) -> None:
        store = self._folder("sparse") / "store"
        shutil.rmtree(store, ignore_errors=True)
        days = ("--from", LAST_DAY - timedelta(_BACKFILLED - 1), "--to", LAST_DAY)
        cost = self._command(self.root / "sparse", "backfill", *days, runs=1)
        stored = sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
        print(
            f"sparse: backfill: {cost}; a night takes {cost.seconds / _BACKFILLED:.1f} s "
            f"and stores {stored / _BACKFILLED / 1e6:.1f} MB"
        )

    def serving(self) -> None:
        names = ("long-tail", "genres", "stories", "signals")
        self._module("serving", *map(self._published, names))

    def sidecar(self) -> None:
        self._module("sidecar", self._published("long-tail"))

    def commands(self) -> None:
        """On the demo's logs, which a real `Policy` served."""
        demo = self.root / "demo"
        print(f"--help: {measure(COMMAND, '--help', runs=5)}")
        print(f"demo: {measure(COMMAND, 'demo', demo, runs=1)}")
        quick = ("status", "snapshots list", "snapshots show", "stories list", "sync-stories")
        for words in (*quick, "sql", "check", "report", "run"):
            print(f"demo: {words}: {self._command(demo, *words.split())}")
        for words in ("evaluate", "tune"):
            print(f"demo: {words}: {self._command(demo, words, runs=1)}")
        print(f"simulate: {measure(COMMAND, 'simulate', runs=1)}")

    def _night(self, name: str, runs: int, warehouse: Mapping[str, str] = {}) -> Nights:
        folder = self._folder(name)
        store = folder / "store"

        def run(day: date) -> Cost:
            return self._command(folder, "run", "--day", day, runs=1, warehouse=warehouse)

        first, usual = [], []
        for _ in range(runs):
            shutil.rmtree(store, ignore_errors=True)
            first.append(run(LAST_DAY))
            shutil.rmtree(store)
            run(LAST_DAY - timedelta(1))
            usual.append(run(LAST_DAY))
        nights = Nights(Cost.typical(usual), Cost.typical(first))
        size = max(file.stat().st_size for file in (store / "snapshots").iterdir())
        print(
            f"{name}: run: {nights.usual}; the first: {nights.first}; "
            f"a snapshot of {size / 1e6:.1f} MB"
        )
        return nights

    def _beside(
        self,
        name: str,
        ours: Nights,
        peer: str,
        source: object,
        runs: int,
        days_per_chunk: int = 14,
    ) -> None:
        arguments = (peer, source, days_per_chunk, *_SIGNALS.get(name, ()))
        theirs = measure(sys.executable, "-m", "benchmarks.peers", *arguments, runs=runs)
        usual, first = (theirs.seconds / each.seconds for each in ours)
        print(f"{name}: {peer}: {theirs}; run is {usual:.1f}x as fast, and the first {first:.1f}x")

    def _command(
        self,
        folder: Path,
        *words: object,
        runs: int | None = None,
        warehouse: Mapping[str, str] = {},
    ) -> Cost:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NIGHTLY_BANDIT_")}
        environment |= {f"NIGHTLY_BANDIT_WAREHOUSE__{k.upper()}": v for k, v in warehouse.items()}
        config = ("--config", folder / "nightly-bandit.toml")
        return measure(COMMAND, *words, *config, runs=runs or self.runs, environment=environment)

    def _published(self, name: str) -> Path:
        folder = self._folder(name)
        self._command(folder, "run", "--day", LAST_DAY, runs=1)
        return folder

    def _folder(self, name: str) -> Path:
        self._module("warehouses", self.root, name)  # simulated once, and kept
        return self.root / name

    def _module(self, name: str, *arguments: object) -> None:
        sys.stdout.flush()
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
        subprocess.run(command, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="kept for reuse")
    parser.add_argument("--postgresql", metavar="URL", help="a scratch database, to time it too")
    parser.add_argument("--runs", type=int, default=3, help="of each short command")
    arguments = parser.parse_args()
    bench = Bench(arguments.folder.absolute(), arguments.postgresql, arguments.runs)
    for part in arguments.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
