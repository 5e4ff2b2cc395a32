"""The product beside its peers, as whole processes. `make bench` runs it."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from benchmarks.measure import COMMAND, LAST_DAY, Cost, measure

_WIDE = ("20k", "year", "200k", "candidates", "inferred", "stories", "genres")
_ON_POSTGRESQL = ("20k", "year", "200k")


class Bench:
    def __init__(self, root: Path, postgresql: str | None) -> None:
        self.root, self.postgresql = root, postgresql

    def peers(self) -> None:
        for name, chunk_days in (("200k", 14), ("2m", 1)):
            ours = self._command(name, "run", "--day", LAST_DAY)
            print(f"{name}: run: {ours}")
            for peer in ("mabwiser", "ridge")[: 2 if chunk_days == 14 else 1]:
                file = self.root / name / "warehouse.duckdb"
                command = (sys.executable, "-m", "benchmarks.peers", peer, file, chunk_days)
                theirs = measure(*command, runs=3 if name == "200k" else 1)
                speed, memory = theirs.seconds / ours.seconds, ours.megabytes / theirs.megabytes
                print(
                    f"{name}: {peer}: {theirs}; run has {speed:.1f}x its speed "
                    f"and {memory:.2f}x its memory"
                )
            if name == "200k":
                days = ("--from", LAST_DAY - timedelta(29), "--to", LAST_DAY)
                backfill = self._command(name, "backfill", *days, runs=1)
                print(
                    f"{name}: 30-day backfill: {backfill}; "
                    f"{backfill.seconds / ours.seconds:.1f} runs"
                )

    def serving(self) -> None:
        for name in ("200k", "genres", "stories"):
            self._module("serving", self._warehouse(name))

    def commands(self) -> None:
        print(f"--help: {measure(COMMAND, '--help', runs=5)}")
        importing = measure(sys.executable, "-c", "from nightly_bandit import Policy", runs=5)
        print(f"import: {importing}")
        self._command("200k", "run", "--day", LAST_DAY, runs=1)
        for words in ("status", "snapshots list", "snapshots show", "report"):
            print(f"200k: {words}: {self._command('200k', *words.split())}")
        print(f"simulate: {self._command('200k', 'simulate', '--out', self.root, runs=1)}")

    def engines(self) -> None:
        week = f"--from {LAST_DAY - timedelta(6)} --to {LAST_DAY}"
        for engine, warehouse in self._engines("200k"):
            for words in ("check", "sync-stories", f"backfill {week}", f"evaluate {week}"):
                cost = self._command("200k", *words.split(), runs=1, warehouse=warehouse)
                print(f"200k: {words} on {engine}: {cost}")

    def wide(self) -> None:
        for name in _WIDE:
            for engine, warehouse in self._engines(name):
                cost = self._command(name, "run", "--day", LAST_DAY, warehouse=warehouse)
                print(f"{name}: run on {engine}: {cost}")

    def transfer(self) -> None:
        for name in ("20k", "200k", "2m", "genres"):
            self._module("transfer", self._warehouse(name))

    def _engines(self, name: str) -> Iterator[tuple[str, dict[str, str]]]:
        """Each engine, and the warehouse settings that select it."""
        yield "DuckDB", {}
        if self.postgresql and name in _ON_POSTGRESQL:
            self._module("warehouses", self.root, name, self.postgresql)
            sources = ("impressions", "finishes", "stories")
            tables = {source.upper(): f"nightly_bandit_bench.{source}" for source in sources}
            yield "PostgreSQL", {"URL": self.postgresql, **tables}

    def _command(
        self, name: str, *words: object, runs: int = 3, warehouse: dict[str, str] | None = None
    ) -> Cost:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("NIGHTLY_BANDIT_")}
        environment |= {f"NIGHTLY_BANDIT_WAREHOUSE__{k}": v for k, v in (warehouse or {}).items()}
        config = self._warehouse(name) / "nightly-bandit.toml"
        return measure(COMMAND, *words, "--config", config, runs=runs, environment=environment)

    def _warehouse(self, name: str) -> Path:
        if not (self.root / name / "done").exists():
            print(f"Simulating the {name} warehouse, once", file=sys.stderr)
            self._module("warehouses", self.root, name)
        return self.root / name

    def _module(self, name: str, *arguments: object) -> None:
        sys.stdout.flush()
        subprocess.run(
            [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)], check=True
        )


def main() -> None:
    parts = ["peers", "serving", "commands", "engines", "wide", "transfer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="kept for reuse")
    parser.add_argument("--postgresql", metavar="URL", help="a scratch database, to time it too")
    arguments = parser.parse_args()
    bench = Bench(arguments.folder.absolute(), arguments.postgresql)
    for part in arguments.only:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
