"""One decision among 20 candidates, on a day's real mix of contexts, beside Vowpal Wabbit.

python -m benchmarks.serving FOLDER
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
from vowpalwabbit import Workspace

from benchmarks.measure import LAST_DAY
from nightly_bandit import Policy
from nightly_bandit.demo.logs import WAREHOUSE

_VISITS, _ROUNDS = 10_000, 15
Visit = tuple[dict[str, Any], list[str], str]


def read_visits(folder: Path) -> list[Visit]:
    with duckdb.connect(folder / WAREHOUSE, read_only=True) as warehouse:
        rows = warehouse.execute(
            """SELECT {language: language, hour: HOUR(shown_at), genre: genre, device: device},
                STRING_SPLIT(candidates, ','), impression_id
            FROM impressions WHERE shown_at >= ? ORDER BY HASH(impression_id) LIMIT ?""",
            [LAST_DAY, _VISITS * _ROUNDS],
        ).fetchall()
    return [(context, candidates, key) for context, candidates, key in rows]


def as_example(context: dict[str, Any], candidates: list[str]) -> list[str]:
    features = (f"{name}={x}" for name, value in context.items() for x in str(value).split(","))
    return [f"shared |reader {' '.join(features)}", *(f"|story {story}" for story in candidates)]


def main(folder: Path) -> None:
    visits, start = read_visits(folder), time.perf_counter()
    policy = Policy.load(folder / "store")
    loading = time.perf_counter() - start
    peer = Workspace("--cb_explore_adf --squarecb -q rs --quiet")
    for number, (context, candidates, _) in enumerate(visits[:2000]):
        shared, first, *rest = as_example(context, candidates)
        peer.learn([shared, f"0:{-(number % 10 == 0)}:0.05 {first}", *rest])

    ways: dict[str, Callable[[list[Visit], list[list[str]]], object]] = {
        "Vowpal Wabbit `predict`": lambda _, examples: sum(len(peer.predict(x)) for x in examples),
        "`choose`": lambda part, _: sum(len(policy.choose(*visit)) for visit in part),
        "`choose_many`": lambda part, _: policy.choose_many(*zip(*part, strict=True)),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for first_visit in range(0, _VISITS * _ROUNDS, _VISITS):  # no visit is seen twice
        part = visits[first_visit : first_visit + _VISITS]
        examples = [as_example(context, candidates) for context, candidates, _ in part]
        for name, decide in ways.items():
            start = time.thread_time()
            decide(part, examples)
            times[name].append((time.thread_time() - start) / len(part) * 1e6)
    peer_time = median(next(iter(times.values())))
    for name, each in times.items():
        print(f"{folder.name}: {name}: {median(each):.1f} µs ({peer_time / median(each):.1f}x)")
    size = (folder / "store/snapshots" / f"{policy.snapshot_id}.zip").stat().st_size
    print(f"{folder.name}: snapshot of {size / 1e6:.1f} MB, loaded in {loading:.2f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
