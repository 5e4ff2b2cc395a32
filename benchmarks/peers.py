"""What a team would write today: the joined window into pandas, one-hot, and a library's fit.

python -m benchmarks.peers mabwiser|ridge WAREHOUSE DAYS_PER_CHUNK

The peers do less than a night does: no de-duplication, checks, guard or publishing.
"""

import sys
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import duckdb
import pandas as pd

from benchmarks.measure import LAST_DAY

_JOINED = """
SELECT story_id, language, HOUR(shown_at) AS hour, genre, device,
    CAST(f.impression_id IS NOT NULL AS INT) AS reward
FROM impressions AS i
LEFT JOIN (FROM finishes WHERE progress >= 0.7 AND finished_at >= $start) AS f
    ON f.impression_id = i.impression_id
    AND f.finished_at BETWEEN shown_at AND shown_at + INTERVAL 30 MINUTE
WHERE shown_at >= $start AND shown_at < $end
"""
_FEATURES = ["language", "hour", "genre", "device"]


def chunks(warehouse: duckdb.DuckDBPyConnection, days: int) -> Iterator[tuple[Any, Any, Any]]:
    """Stories, rewards and one-hot contexts."""
    levels = None
    for back in range(13, -1, -days):
        start = LAST_DAY - timedelta(back)
        rows = warehouse.execute(_JOINED, {"start": start, "end": start + timedelta(days)}).df()
        contexts = pd.get_dummies(rows[_FEATURES], columns=_FEATURES)
        levels = contexts.columns if levels is None else levels
        contexts = contexts.reindex(columns=levels, fill_value=False).assign(intercept=True)
        yield rows["story_id"], rows["reward"], contexts.to_numpy(float)


def main(peer: str, file: str, days: int) -> None:
    warehouse = duckdb.connect(file, read_only=True).execute("SET TimeZone = 'UTC'")
    if peer == "mabwiser":
        from mabwiser.mab import MAB, LearningPolicy

        arms = warehouse.sql("SELECT story_id FROM stories").df()["story_id"].tolist()
        bandit = MAB(arms, LearningPolicy.LinUCB(alpha=1.0, l2_lambda=1.0))
        for stories, rewards, contexts in chunks(warehouse, days):
            bandit.partial_fit(stories.to_numpy(str), rewards.to_numpy(), contexts)
    else:
        from sklearn.linear_model import Ridge

        ((stories, rewards, contexts),) = chunks(warehouse, days)
        for rows in stories.groupby(stories).indices.values():
            Ridge(fit_intercept=False).fit(contexts[rows], rewards.to_numpy()[rows])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
