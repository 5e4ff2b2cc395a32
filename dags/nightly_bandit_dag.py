"""
### Nightly bandit

Counts yesterday's logs in the warehouse, refits, measures exploration and publishes a snapshot.
Until a night publishes, readers are served by the last snapshot.

| Red task | Published? | Meaning | What to do |
|---|---|---|---|
| `sync_stories` | No | The stories source is unreadable, or approves nothing | Mend it, then clear the run |
| `wait_for_logs` | No | The logs had not landed by the deadline, or the day is not over | Mend the loader, then clear the run |
| `extract` | No | The night is held for bad data, or the warehouse failed | Mend the logs and clear the run; if they are right, trigger with `accept_data` |
| `refit`, `guard`, `publish` | No | An error, a time-out or a kill | Read the task's log, check memory and the store, then clear the run |
| `verdict` | Yes | Exploration is above the cap, or a story was shown after its takedown | Its log names the segments, stories and snapshots |
| `alert`, `watch_deadline` | Either | An alert did not reach a route | Mend the route, then clear the task |
| `report` | Yes | Only report.html is missing | Clear the task |

- **One day:** trigger with `day`. A day older than the newest pages nobody.
- **Many days:** `airflow backfill create --dag-id nightly_bandit --from-date 2026-03-10
  --to-date 2026-03-12T23:59:59`. Without the time, the last day is dropped. Backfills never page.
- **Take a story down now:** `nightly-bandit sync-stories`
- **Undo a snapshot:** `nightly-bandit snapshots rollback DAY`, and later `snapshots resume`

`docs/runbook.md` has an entry for each alert.
"""  # noqa: E501

from nightly_bandit.airflow import build_dag

dag = build_dag(config=None, dag_id="nightly_bandit", doc_md=__doc__)  # NIGHTLY_BANDIT_CONFIG
