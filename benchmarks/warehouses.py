"""Simulated logs in the shapes that real apps have: text ids, a long tail, a list for each visit.

python -m benchmarks.warehouses FOLDER NAME [POSTGRESQL_URL]
"""

import io
import shutil
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from importlib.resources import files
from pathlib import Path

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.measure import LAST_DAY
from nightly_bandit.config.settings import DEFAULT_FILE
from nightly_bandit.data.categorical import Ints

WAREHOUSE = "warehouse.duckdb"
LANGUAGES = ["hi", "en", "ta", "te", "bn", "mr", "ml", "kn"]
_EXPLORING = 0.1
_MICROS_A_DAY = 86_400_000_000


@dataclass(frozen=True)
class Shape:
    visits: int = 200_000  # a day
    stories: int = 120
    genres: int = 8
    genres_per_reader: int = 1  # at most
    signals: bool = False  # `score` and `seen` are logged and used
    lists: int = 200_000  # distinct candidate lists in a day, at most
    candidates: int = 20
    days: int = 14
    window_days: int = 14


SHAPES = {
    "small": Shape(visits=20_000),
    "long-tail": Shape(),
    "genres": Shape(genres=30, genres_per_reader=3),
    "stories": Shape(stories=10_000),
    "signals": Shape(signals=True),
    "large": Shape(visits=2_000_000, lists=2_000),
    "sparse": Shape(visits=16_000, stories=6_000, days=21),
    # Each is ten times the size of one above, in one way.
    "more-stories": Shape(stories=100_000),
    "more-genres": Shape(genres=300, genres_per_reader=3),
    "more-candidates": Shape(visits=20_000, stories=1_000, candidates=200),
    "more-days": Shape(visits=20_000, days=140, window_days=140),
}


class Catalogue:
    def __init__(self, shape: Shape, rng: np.random.Generator) -> None:
        self.ids = pa.array(
            f"st-{number:08x}" for number in rng.choice(2**32, shape.stories, False)
        )
        self.language = rng.integers(len(LANGUAGES), size=shape.stories)
        self.genre = rng.integers(shape.genres, size=shape.stories)
        self.appeal = rng.normal(-2.6, 0.4, shape.stories)  # log-odds of a finish
        self.table = pa.table(
            {
                "story_id": self.ids,
                "status": pa.repeat("approved", shape.stories),
                "language": pa.array(LANGUAGES).take(self.language),
                "genre": _genre_names(shape).take(self.genre),
                "length": rng.integers(2, 30, shape.stories),
            }
        )


def make(root: Path, name: str) -> Path:
    folder = root / name
    if (folder / "done").exists():
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    shape = SHAPES[name]
    rng = np.random.default_rng(21)
    catalogue = Catalogue(shape, rng)
    settings = f"model.window_days = {shape.window_days}\n"
    if shape.signals:
        settings += 'features.candidate = ["rank", "score", "seen"]\n'
    (folder / DEFAULT_FILE).write_text(settings)
    with duckdb.connect(folder / WAREHOUSE) as warehouse:
        warehouse.execute((files("nightly_bandit.sql") / "schema.sql").read_text())
        warehouse.from_arrow(catalogue.table).query("rows", "INSERT INTO stories BY NAME FROM rows")
        for back in reversed(range(shape.days)):
            for table, rows in _day(LAST_DAY - timedelta(back), shape, catalogue, rng).items():
                warehouse.from_arrow(rows).query("rows", f"INSERT INTO {table} BY NAME FROM rows")
    (folder / "done").touch()
    return folder


def _day(
    day: date, shape: Shape, catalogue: Catalogue, rng: np.random.Generator
) -> dict[str, pa.Table]:
    visits = shape.visits
    places = shape.candidates
    lists = _candidate_lists(shape, rng)
    offered = rng.permutation(visits) % len(lists)
    leader_place = np.minimum(rng.geometric(0.3, visits), places) - 1
    exploring = rng.random(visits) < _EXPLORING
    place = np.where(exploring, rng.integers(places, size=visits), leader_place)
    story = lists[offered, place]

    language = _long_tail(len(LANGUAGES), visits, rng)
    genres = rng.integers(shape.genres, size=(visits, shape.genres_per_reader))
    genre_count = rng.integers(shape.genres_per_reader, size=visits) + 1
    liked = np.arange(shape.genres_per_reader) < genre_count[:, None]
    score = rng.beta(2, 12, visits)
    seen = rng.geometric(0.6, visits) - 1

    log_odds = catalogue.appeal[story] - 0.2 * np.log1p(place)
    log_odds += 0.8 * (catalogue.language[story] == language)
    log_odds += 0.6 * (liked & (genres == catalogue.genre[story, None])).any(axis=1)
    log_odds += shape.signals * (0.5 * np.log(score / 0.14) - 0.6 * np.log2(1 + seen))
    finished = np.flatnonzero(rng.logistic(size=visits) < log_odds)

    midnight = int(datetime.combine(day, time(), UTC).timestamp()) * 1_000_000
    shown_us = midnight + np.sort(rng.integers(_MICROS_A_DAY, size=visits))
    ids = _text(f"imp-{day:%y%m%d}-", rng.permutation(visits))
    impressions = {
        "impression_id": ids,
        "shown_at": pa.array(shown_us, pa.timestamp("us", "UTC")),
        "story_id": catalogue.ids.take(story),
        "reader_id": _text("reader-", rng.integers(3 * visits, size=visits)),
        "language": pa.array(LANGUAGES).take(language),
        "genre": _joined(_genre_names(shape), genres[liked], genre_count),
        "device": pa.array(["phone", "tablet"]).take(_long_tail(2, visits, rng)),
        "candidates": _joined(catalogue.ids, lists, np.full(len(lists), places)).take(offered),
        "leader_id": catalogue.ids.take(lists[offered, leader_place]),
        "propensity": _EXPLORING / places + (1 - _EXPLORING) * (place == leader_place),
        "random_bucket": exploring,
    }
    if shape.signals:
        impressions |= {"score": score, "seen": seen}
    finished_us = shown_us[finished] + rng.integers(30_000_000, 1_500_000_000, len(finished))
    finishes = {
        "impression_id": ids.take(finished),
        "finished_at": pa.array(finished_us, pa.timestamp("us", "UTC")),
        "progress": rng.uniform(0.7, 1, len(finished)),
    }
    return {"impressions": pa.table(impressions), "finishes": pa.table(finishes)}


def _candidate_lists(shape: Shape, rng: np.random.Generator) -> Ints:
    count = min(shape.visits, shape.lists)
    stories = shape.stories
    places = shape.candidates
    drawn = _long_tail(stories - places + 1, count * places, rng).reshape(count, -1)
    distinct = np.sort(drawn) + np.arange(places)
    return rng.permuted(distinct, axis=1)


def _long_tail(values: int, count: int, rng: np.random.Generator) -> Ints:
    """Zipf's law: value `i` is drawn in proportion to about 1 / (i + 1)."""
    return ((values + 1) ** rng.random(count)).astype(np.int64) - 1


def _genre_names(shape: Shape) -> pa.Array:
    return _text("genre-", np.arange(shape.genres))


def _text(prefix: str, numbers: Ints) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _joined(names: pa.Array, codes: Ints, lengths: Ints) -> pa.Array:
    offsets = np.append(0, lengths.cumsum()).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, names.take(codes.ravel())), ",")


def copy_to_postgresql(folder: Path, url: str) -> None:
    """Into the schema `nightly_bandit_bench`, which is replaced."""
    sql = files("nightly_bandit.sql")
    with duckdb.connect(folder / WAREHOUSE, True) as source, psycopg.connect(url) as target:
        target.execute(
            "DROP SCHEMA IF EXISTS nightly_bandit_bench CASCADE;"
            "CREATE SCHEMA nightly_bandit_bench; SET search_path = nightly_bandit_bench"
        )
        target.execute((sql / "schema.sql").read_bytes())
        for table in ("impressions", "finishes", "stories"):
            batches = source.table(table).to_arrow_reader(200_000)
            columns = ", ".join(batches.schema.names)
            with target.cursor().copy(f"COPY {table} ({columns}) FROM STDIN CSV".encode()) as copy:
                for batch in batches:
                    text = io.BytesIO()
                    pyarrow.csv.write_csv(
                        batch, text, pyarrow.csv.WriteOptions(include_header=False)
                    )
                    copy.write(text.getvalue())
        target.execute((sql / "indexes.sql").read_bytes())
        target.commit()
        target.autocommit = True
        target.execute("VACUUM ANALYZE impressions, finishes, stories")


if __name__ == "__main__":
    made = make(Path(sys.argv[1]), sys.argv[2])
    if len(sys.argv) > 3:
        copy_to_postgresql(made, sys.argv[3])
