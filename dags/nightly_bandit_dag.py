"""
### Nightly bandit

Counts yesterday's logs in the warehouse, refits, measures exploration and publishes a snapshot.
Until a night publishes, readers are served by the last snapshot.

#### If a task is red

- `sync_stories`: the stories source is unreadable, or approves nothing. Mend it, and clear the run.
- `wait_for_logs`: the logs missed the deadline, or the day is not over. Mend the loader, and clear
  the run.
- `extract`: the night is held for bad data, or the warehouse failed. Mend the logs, and clear the
  run. If they are right, trigger with `accept_data`.
- `refit`, `guard` or `publish`: an error, a time-out or a kill. Read its log, check memory and the
  store, and clear the run.
- `verdict`: **published**, but exploration is above the cap, or a story was shown after its
  takedown. Its log names the segments, stories and snapshots.
- `alert` or `watch_deadline`: an alert did not reach a route. Mend the route, and clear the task.
- `report`: **published**, and only report.html is missing. Clear the task.

#### By hand

- **One day:** trigger with `day`. A day older than the newest pages nobody.
- **Many days:** `airflow backfill create --dag-id nightly_bandit --from-date 2026-03-10
  --to-date 2026-03-12T23:59:59`. Without the time, the last day is dropped. Backfills never page.
- **Take a story down now:** `nightly-bandit sync-stories`
- **Undo a snapshot:** `nightly-bandit snapshots rollback DAY`, and later `snapshots resume`

`docs/runbook.md` has an entry for each alert.
"""

from nightly_bandit.airflow import build_dag

dag = build_dag(config=None, dag_id="nightly_bandit", doc_md=__doc__)  # NIGHTLY_BANDIT_CONFIG
