"""Review status, kept outside the snapshots so that the newest applies to every one of them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from nightly_bandit.errors import StoreError, require_format
from nightly_bandit.store.files import STAMP, Files, MissingFile, from_stamp, now_after, to_stamp

_FORMAT = 1
_KEPT = 20  # files; a reader between listing and reading needs only the last few


@dataclass(frozen=True)
class Review:
    read_at: datetime  # when the stories source was read
    # Each approved story's features. None: there is no review table, and any story may be shown.
    approved: Mapping[str, Mapping[str, object]] | None
    # When each story was first seen rejected, or no longer approved.
    taken_down: Mapping[str, datetime]

    def allows(self, story: str) -> bool:
        return self.approved is None or story in self.approved


class Reviews:
    def __init__(self, files: Files) -> None:
        self.files = files

    def newest_time(self) -> datetime | None:
        names = self._names()
        return from_stamp(names[-1].removesuffix(".json")) if names else None

    def newest(self) -> Review | None:
        read_at = self.newest_time()
        try:
            return self._read(read_at) if read_at else None
        except MissingFile:
            if self.newest_time() == read_at:
                raise
            return self.newest()

    def start_time(self) -> datetime:
        """Taken before the source is read, so that a slow reader cannot undo a later takedown."""
        return now_after(self.newest_time())

    def publish(
        self,
        read_at: datetime,
        approved: Mapping[str, Mapping[str, object]] | None,
        rejected: set[str],
    ) -> Review:
        previous = None
        with suppress(StoreError):  # a damaged list is mended by this one
            previous = self.newest()
        taken_down = dict.fromkeys(rejected, read_at)
        if previous:
            taken_down |= dict.fromkeys(previous.approved or (), read_at) | {**previous.taken_down}
        down = [] if approved is None else sorted(taken_down.keys() - approved.keys())
        document = {
            "format": _FORMAT,
            "approved": approved,
            "taken_down": {story: taken_down[story].isoformat() for story in down},
        }
        text = json.dumps(document, ensure_ascii=False, allow_nan=False)
        self.files.write(_file(read_at), text.encode())
        for name in self._names()[:-_KEPT]:
            self.files.remove(f"stories/{name}")
        return Review(read_at, approved, {story: taken_down[story] for story in down})

    def _names(self) -> list[str]:
        return self.files.names("stories", rf"{STAMP}\.json")

    def _read(self, read_at: datetime) -> Review:
        content, file = self.files.read(_file(read_at)), self.files.describe(_file(read_at))
        try:
            document = json.loads(content)
            require_format(document, _FORMAT, file)
            times = {s: datetime.fromisoformat(at) for s, at in document["taken_down"].items()}
            return Review(read_at, document["approved"], times)
        except (KeyError, TypeError, ValueError):
            raise StoreError(
                f"The review list {file} is damaged. Run `nightly-bandit sync-stories`."
            ) from None


def _file(read_at: datetime) -> str:
    return f"stories/{to_stamp(read_at)}.json"
