"""`snapshots list`, `show`, `rollback`, `resume` and `prune`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nightly_bandit.cli.common import Config, Json, emit, settings_from, table
from nightly_bandit.errors import StoreError

if TYPE_CHECKING:
    from nightly_bandit.store import Snapshots

app = typer.Typer(help="List, inspect, roll back and prune snapshots.", no_args_is_help=True)


def _snapshots(config: Path | None) -> "Snapshots":
    from nightly_bandit.store import Store

    return Store(settings_from(config).store_url).snapshots


@app.command("list")
def list_(config: Config = None, as_json: Json = False) -> None:
    """Every published snapshot, oldest first."""
    snapshots = _snapshots(config)
    live = snapshots.live_id()
    pinned = snapshots.pinned_id()
    newest_builds = {each.snapshot_id: each for each in snapshots.publications()}
    builds = sorted(newest_builds.values())
    state = {live: "live, pinned" if pinned else "live"}
    emit(
        [
            {"day": day, "snapshot": id_, "built": at, "live": id_ == live, "pinned": id_ == pinned}
            for day, at, id_ in builds
        ],
        as_json,
        table(
            ["Day", "Snapshot", "Built (UTC)", ""],
            ([day, id_, f"{at:%Y-%m-%d %H:%M}", state.get(id_, "")] for day, at, id_ in builds),
        ),
    )


@app.command()
def show(
    day_or_id: Annotated[str | None, typer.Argument(help="Default: the live snapshot.")] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Verify a snapshot, and say what it was built from."""
    snapshots = _snapshots(config)
    live = snapshots.live_id()
    if not (wanted := snapshots.id_of(day_or_id)):
        raise StoreError(f"Nothing is published in {snapshots.files.label}.")
    snapshot = snapshots.load(wanted)
    model = snapshot.model
    days = snapshot.window["days"]
    facts = {
        "snapshot": snapshot.id,
        "day": str(snapshot.day),
        "live": snapshot.id == live,
        "format": snapshot.format,
        "kind": model.kind,
        "stories": len(model.stories),
        "days": len(days),
        "impressions": sum(day["impressions"] for day in days.values()),
        "finishes": sum(day["finishes"] for day in days.values()),
        "levels": {feature: len(levels) for feature, levels in model.encoder.columns.items()},
        "candidate_features": list(model.curves),
        "alpha": model.alpha,
        "learned": model.learned,
        **snapshot.settings,
    }
    lines = [
        [k, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)]
        for k, v in facts.items()
    ]
    emit({**facts, "window": snapshot.window}, as_json, table(lines[0], lines[1:]))


@app.command()
def rollback(day_or_id: str, config: Config = None, as_json: Json = False) -> None:
    """Pin a snapshot. It stays live, across nightly runs, until `resume`."""
    day, _, snapshot_id = _snapshots(config).rollback(day_or_id)
    emit(
        {"day": day, "snapshot": snapshot_id, "pinned": True},
        as_json,
        f"Pinned {snapshot_id} of {day}. It stays live until `nightly-bandit snapshots resume`.",
    )


@app.command()
def resume(config: Config = None, as_json: Json = False) -> None:
    """Lift the pin: the newest snapshot is live again."""
    snapshots = _snapshots(config)
    snapshots.resume()
    live = snapshots.live_id()
    emit(
        {"snapshot": live, "pinned": False}, as_json, f"Nothing is pinned. Live: {live or 'none'}."
    )


@app.command()
def prune(
    keep: Annotated[int, typer.Option(min=1, metavar="DAYS", help="Newest days to keep.")] = 30,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Remove old snapshots, but never the live or pinned one."""
    from nightly_bandit.store import Store
    from nightly_bandit.store.prune import prune as prune_store

    removed = prune_store(Store(settings_from(config).store_url), keep)
    emit({"removed": removed}, as_json, f"Removed {len(removed)} snapshots.")
