"""The nightly job as an Airflow DAG. A DAG file needs only `build_dag`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow.sdk import DAG


def build_dag(
    config: str | Path | None = None, dag_id: str = "nightly_bandit", doc_md: str | None = None
) -> "DAG":
    """The DAG for one settings file; by default, the one in NIGHTLY_BANDIT_CONFIG."""
    # Importing Airflow fixes its home and settings, which `local` must be free to choose.
    from nightly_bandit.airflow.dag import wire

    return wire(config, dag_id, doc_md)
