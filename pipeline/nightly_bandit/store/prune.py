"""Removing old snapshots, and what killed runs left behind."""

from datetime import timedelta

from nightly_bandit.store import Store
from nightly_bandit.store.files import PARTIAL
from nightly_bandit.store.ledger import ledger_file
from nightly_bandit.store.snapshots import SNAPSHOT_ID, snapshot_file

_ABANDONED_AFTER = timedelta(days=1)  # no run is still writing a file this old
_FOLDERS = (
    *("snapshots", "published", "pins", "stories", "runs", "accepted", "ledgers"),
    *("alerts", "notices", "resolved", "work", "counts"),
)


def prune(store: Store, keep_days: int) -> list[str]:
    """Remove the snapshots of days before the newest `keep_days`, and return their ids.

    Only the newest day can become live unpinned, and it is always kept.
    """
    files = store.files
    snapshots = store.snapshots
    published = snapshots.publications()
    pinned = snapshots.pinned_id()
    days = list(dict.fromkeys(each.day for each in published))  # by rank, so the live one is last
    kept_days = sorted(days[-keep_days:])
    old = [each for each in published if each.day < kept_days[0] and each.snapshot_id != pinned]
    for publication in old:
        files.remove(publication.file)

    pinned = snapshots.pinned_id()  # again: see `Snapshots.rollback`
    for publication in old:
        if publication.snapshot_id == pinned:
            files.write(publication.file, b"")
    in_use = {each.snapshot_id for each in snapshots.publications()} | {pinned}
    withdrawn = {each.snapshot_id for each in old}
    removed = []
    for name in files.names("snapshots", rf"{SNAPSHOT_ID}\.zip"):
        snapshot_id = name.removesuffix(".zip")
        if snapshot_id in in_use or not kept_days or snapshot_id >= f"{kept_days[0]:%Y%m%d}":
            continue
        if snapshot_id in withdrawn or files.age(snapshot_file(snapshot_id)) > _ABANDONED_AFTER:
            files.remove(snapshot_file(snapshot_id))
            files.remove(ledger_file(snapshot_id))
            removed.append(snapshot_id)

    for folder in _FOLDERS:
        for name in files.names(folder, ".+" if folder == "work" else PARTIAL):
            if files.age(f"{folder}/{name}") > _ABANDONED_AFTER:
                files.remove(f"{folder}/{name}")
    return removed
