"""`status`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from nightly_bandit.cli.common import Config, Json, emit, settings_from, table
from nightly_bandit.data.percent import percent_beside
from nightly_bandit.errors import SettingsError

if TYPE_CHECKING:
    from nightly_bandit.operations.status import Status


def status(
    prometheus: Annotated[
        bool, typer.Option("--prometheus", help="Print Prometheus text, for an outside check.")
    ] = False,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """What is live, and the last guard result. Exits 1 if the snapshot or review list is stale."""
    from nightly_bandit.operations.status import read_status
    from nightly_bandit.store.files import label_of

    if prometheus and as_json:
        raise SettingsError("Give either --prometheus or --json.")
    settings = settings_from(config)
    found = read_status(settings)
    night = {"day", "outcome", "error", "findings"}
    document = found.model_dump(
        mode="json", include=dict.fromkeys(type(found).model_fields, True) | {"last_night": night}
    )
    if prometheus:
        text = _metrics(found, label_of(settings.store_url))
    else:
        text = _text(found, settings.exploration.cap)
    emit({"ok": not found.problem, **document}, as_json, text)
    raise typer.Exit(1 if found.problem else 0)


def _text(found: "Status", cap: float) -> str:
    rows = [("Status", found.problem or "ok")]
    if found.snapshot:
        rows.append(("Live", f"{found.snapshot}, of {found.day}"))
        if found.pinned:
            rows.append(("Rollback", "pinned until `nightly-bandit snapshots resume`"))
        behind = f", {found.days_behind} behind the last complete day" if found.days_behind else ""
        rows.append(("Newest day", f"{found.newest_day}{behind}"))
        if found.published:
            when = f"{found.age_hours:.1f} hours ago, {found.published:%Y-%m-%d %H:%M} UTC"
            rows.append(("Published", when))
        share = found.exploration_share
        measured = (
            ""
            if share is None
            else f": exploration {percent_beside(share, cap)} on {found.guard_day}"
        )
        rows.append(("Guard", found.guard + measured))
    if found.review_read:
        rows.append(("Review list", f"read {found.review_read:%Y-%m-%d %H:%M} UTC"))
    if night := found.last_night:
        rows.append(("Last night", f"{night.day} {night.outcome}. {night.error or ''}"))
        rows += [("Finding", finding.message) for finding in night.findings]
    return table(rows[0], rows[1:])


def _metrics(found: "Status", store: str) -> str:
    """Labelled by store, since a collector drops a series that a second file repeats."""
    label = f"{{store={json.dumps(store, ensure_ascii=False)}}}"
    night = found.last_night
    gauges = {
        "ok": ("1 if the live snapshot is whole and the job is fresh.", not found.problem),
        "last_published_timestamp_seconds": (
            "When a night was last published on time; 0 if none was.",
            found.published.timestamp() if found.published else 0,
        ),
        "days_behind": ("Complete days since the newest published one.", found.days_behind),
        "pinned": ("1 while a rollback is in force.", found.pinned),
        "exploration_share": ("The last measured share.", found.exploration_share),
        "guard_tripped": ("1 if that share was above the cap.", found.guard == "tripped"),
        "last_night_failed": ("1 if it failed or was held.", bool(night and night.error)),
        "review_read_timestamp_seconds": (
            "When review status last went out in full; 0 if it never did.",
            found.review_read.timestamp() if found.review_read else 0,
        ),
        "finish_rate": ("Finishes per impression on the last published day.", found.finish_rate),
        "new_stories": ("Stories that are new in the last night's window.", found.new_stories),
        "trials_given": ("Those of them that have had their trial.", found.trials_given),
        "trials_overdue": (
            "Those that have had the offers, and not the shows.",
            found.trials_overdue,
        ),
    }
    return "\n".join(
        f"# HELP nightly_bandit_{name} {meaning}\n# TYPE nightly_bandit_{name} gauge\n"
        f"nightly_bandit_{name}{label} {float(value):.15g}"
        for name, (meaning, value) in gauges.items()
        if value is not None
    )
