"""Logs that use every column, and all that the product reads from them, to compare engines by."""

from collections import Counter

import jinja2
import pytest

from nightly_bandit.night.steps import run_night
from nightly_bandit.warehouse import Warehouse
from tests.support import REPOSITORY
from tests.support.project import DAY, ago

TABLES = ("impressions", "finishes", "stories")
_NOT_PORTABLE = {"schema.sql", "indexes.sql", "load_text_file.sql"}
_BY_READER = """SELECT i.reader_id, i.story_id, f.finished_at, f.progress
    FROM impressions AS i JOIN finishes AS f ON f.impression_id = i.impression_id"""


def fill_every_column(project, visits=600):
    """Three simulated days on DuckDB or PostgreSQL, with a heavy reader and some bad rows."""
    number = "CAST(SPLIT_PART(impression_id, '-', 4) AS INTEGER)"
    project.fill(days=3, visits=visits).sql(
        f"""UPDATE impressions SET
            reader_id = CASE WHEN {number} % 15 = 0 THEN 'bot' ELSE 'r' || {number} % 211 END,
            variant = device,
            random_bucket = {number} % 50 = 0,
            score = 1000 + ({number} * 37 % 499) / CAST(1024 AS FLOAT8),
            seen = CASE WHEN {number} % 9 <> 0 THEN {number} % 4 END,
            candidate_features = '{{"score": [4, 3, 2, 1], "seen": [0, 1, null, 0]}}',
            leader_id = CASE WHEN {number} % 11 <> 0 THEN leader_id END,
            candidates = CASE WHEN {number} % 7 = 0 THEN '["d", "c", "b", "a"]' ELSE candidates END;
        INSERT INTO impressions SELECT * FROM impressions WHERE {number} = 5;
        INSERT INTO impressions (impression_id, shown_at, story_id)
            SELECT impression_id, shown_at, 'z' FROM impressions WHERE {number} = 6;
        INSERT INTO impressions (impression_id, story_id) VALUES ('undated', 'a');
        INSERT INTO finishes SELECT 'orphan', finished_at, 1 FROM finishes WHERE {number} < 100 AND {number} > 90;
        UPDATE stories SET title = 'कथा ' || story_id, author = 'o''b', length = 2.5"""
    )
    return project.configure(
        timezone="Asia/Kolkata",
        model={"window_days": 2},
        features={"candidate": ["rank", "score", "seen"]},
    )


def with_warehouse(settings, **changes):
    warehouse = settings.warehouse
    if "url" in changes:
        changes["url"] = type(warehouse.url)(changes["url"])
    return settings.model_copy(update={"warehouse": warehouse.model_copy(update=changes)})


def everything_read(settings, store):
    """A night's record and the answer to every other question. It runs every file of `sql/`."""
    settings = settings.model_copy(
        update={"store": settings.store.model_copy(update={"url": str(store)})}
    )
    rendered = set()
    get_template = jinja2.Environment.get_template

    def noting(environment, name, *arguments, **options):
        rendered.add(name)
        return get_template(environment, name, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jinja2.Environment, "get_template", noting)
        found = {"night": _rounded(run_night(settings, DAY).model_dump(exclude={"started"}))}
        found["kept days"] = sorted(file.name[:10] for file in (store / "counts").iterdir())
        with Warehouse(settings) as warehouse:
            found |= _answers(warehouse)
        with Warehouse(with_warehouse(settings, finishes=_BY_READER)) as warehouse:
            found["by reader"] = warehouse.day_log(DAY).counts.digest
    failures = [each for each in found["night"]["findings"] if each["cause"] == "inspection"]
    assert not failures, failures
    untried = {file.name for file in (REPOSITORY / "sql").glob("*.sql")} - rendered - _NOT_PORTABLE
    assert not untried, untried
    return found


def _answers(warehouse):
    visits = Counter()
    columns = ["candidates", "candidate_features", "propensity", "variant", "heavy_reader"]
    for batch in warehouse.visits(DAY, columns):
        texts = (batch.story, batch.variant, batch.reader, *batch.shown.values())
        numbers = (batch.shown_us, batch.hour, batch.reward, batch.heavy_reader, batch.conflicting)
        visits.update(zip(*(column.tolist() for column in (*texts, *numbers)), strict=True))
    hourly = warehouse.hourly_rows([DAY, ago(1)])
    return {
        "visits": visits,
        "hours": {day: [rows.tolist() for rows in logs] for day, logs in hourly.items()},
        "span": warehouse.logged_span(),
        "undated": warehouse.undated_rows(DAY),
        "stories": warehouse.stories(),
    }


def _rounded(value):
    """Engines add floats in different orders."""
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(each) for each in value]
    return float(f"{value:.9g}") if isinstance(value, float) else value
