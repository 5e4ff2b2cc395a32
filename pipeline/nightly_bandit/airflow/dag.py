"""The DAGs' wiring. Parsing reads the settings file and nothing else."""

import logging
from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, Asset, Context, Param, TriggerRule

from nightly_bandit.airflow import on_call, review_sync, tasks, versions
from nightly_bandit.airflow.wiring import Tasks
from nightly_bandit.config.settings import Settings

_TAGS = {"nightly-bandit"}
_LONG = timedelta(hours=2)
_LONGEST = timedelta(hours=30)
_WAITING: dict[str, Any] = {
    "mode": "reschedule",  # holds no worker between pokes
    "poke_interval": 10,
    "exponential_backoff": True,
    "max_wait": timedelta(minutes=3),
    "timeout": timedelta(days=30),  # never reached: the tasks keep their own deadline
}


def night_dag(settings: Settings, dag_id: str, doc_md: str | None) -> DAG:
    live_snapshot = Asset(f"{dag_id}_live_snapshot")
    new = Tasks(settings)
    with DAG(
        dag_id,
        description="Refits the slot's bandit on the logs, and publishes a guarded snapshot.",
        tags=_TAGS,
        schedule=versions.timetable(settings),
        catchup=False,  # a night reads its whole window, so a missed one leaves no gap
        dagrun_timeout=_LONGEST + timedelta(minutes=settings.reward.wait_minutes),
        on_failure_callback=lambda context: on_call.last_resort(settings, context),
        default_args=_task_defaults(),
        params=_trigger_form(settings),
    ) as dag:
        days = new.branch(tasks.choose_days)
        backfilled = new.add(tasks.backfill, execution_timeout=_LONGEST)
        days >> backfilled

        landed = new.sensor(tasks.wait_for_logs, **_WAITING)
        extracted = new.add(tasks.extract, execution_timeout=_LONG)
        fitted = new.add(tasks.refit, extracted, execution_timeout=_LONG)
        guarded = new.add(tasks.guard, fitted, execution_timeout=_LONG)
        published = new.add(tasks.publish, guarded, execution_timeout=_LONG)
        days >> new.add(tasks.sync_stories) >> landed >> extracted
        landed >> new.sensor(on_call.watch_deadline, **_WAITING)

        result = new.add(on_call.conclude, trigger_rule=TriggerRule.ALL_DONE)
        new.add(on_call.alert, result)
        new.add(on_call.report, result)
        announced = new.add(on_call.announce, result, outlets=[live_snapshot])
        # A run takes its colour from its last tasks, and this is the one that a failure reaches.
        verdict = new.add(on_call.verdict, result, retries=0, trigger_rule=TriggerRule.NONE_FAILED)
        for built in (published, backfilled):
            built >> [result, verdict]

        if versions.PARTITIONS:
            TriggerDagRunOperator(
                task_id="relay",
                doc_md="Has the event repeated, for consumers that are not partitioned.",
                trigger_dag_id=_relay_dag(settings, f"{dag_id}_relay", live_snapshot).dag_id,
                conf=announced,  # type: ignore[arg-type]
            )
    dag.doc_md = doc_md or "\n".join(f"- `{task.task_id}`: {task.doc_md}" for task in dag.tasks)
    return dag


def review_sync_dag(settings: Settings, dag_id: str) -> DAG:
    with DAG(
        dag_id,
        description="Publishes review status, so that a takedown does not wait for the night.",
        tags=_TAGS,
        schedule=timedelta(minutes=settings.airflow.sync_minutes),
        catchup=False,
        max_active_runs=1,
        dagrun_timeout=timedelta(minutes=30),
        on_failure_callback=lambda context: review_sync.last_resort(settings, context),
        default_args=_task_defaults(),
    ) as dag:
        Tasks(settings).add(
            review_sync.sync_stories,
            retries=1,
            retry_delay=timedelta(minutes=1),
            execution_timeout=timedelta(minutes=10),
        )
    return dag


def _relay_dag(settings: Settings, dag_id: str, asset: Asset) -> DAG:
    """A partitioned run can emit only partitioned events, which `schedule=[asset]` ignores."""
    with DAG(
        dag_id,
        description=f"Repeats each event of {asset.name} with no partition. The night starts it.",
        tags=_TAGS,
        schedule=None,
        is_paused_upon_creation=False,  # it does nothing by itself
        default_args=_task_defaults(),
    ) as dag:
        Tasks(settings).add(on_call.repeat_event, outlets=[asset])
    return dag


def _trigger_form(settings: Settings) -> dict[str, Any]:
    # `format` at the top would give a date picker, which sends an impossible date as no date.
    day: dict[str, Any] = {"type": ["null", "string"], "allOf": [{"format": "date"}]}
    return {
        "day": Param(
            None,
            title="Day",
            description=f"YYYY-MM-DD, in {settings.timezone}. Empty: the last complete day.",
            **day,
        ),
        "last_day": Param(
            None,
            title="Last day",
            description="YYYY-MM-DD. Optional: rebuilds every day from Day to this one, both "
            "included, and pages nobody. Unlike Backfill's dates, no browser's zone shifts these.",
            **day,
        ),
        "accept_data": Param(
            False,
            type=["boolean", "null"],  # the form stars any field that cannot be null
            title="Learn from logs that fail the checks",
            description="Optional, and usually off. Turns off the data checks for the faults "
            "found on these days, and on later days while the same fault lasts.",
        ),
    }


def _task_defaults() -> dict[str, Any]:
    return {
        "owner": "nightly-bandit",
        "on_failure_callback": _repeat_the_error,
        "retries": 3,
        "retry_exponential_backoff": 2.0,
        "execution_timeout": timedelta(minutes=20),
    }


def _repeat_the_error(context: Context) -> None:
    """The UI opens a log at its end, where Airflow's own traceback would hide the message."""
    log = logging.getLogger("nightly_bandit")
    log.info("::endgroup::")  # out of the folded "Post Execute"
    log.error("%s", context.get("exception") or "The task was ended from outside.")
