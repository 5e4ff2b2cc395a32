"""A night's values as files in the store, so that tasks on different workers pass only names."""

import io
import zipfile
from datetime import date
from uuid import uuid4

import pydantic

from nightly_bandit.config.settings import Settings
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.errors import BadData, BanditError
from nightly_bandit.night.logs import Logs
from nightly_bandit.night.stories import Stories
from nightly_bandit.quality.faults import Accepted
from nightly_bandit.quality.window import Days
from nightly_bandit.store import Store
from nightly_bandit.store.day_logs import pack, unpack
from nightly_bandit.store.files import MissingFile

_START_AGAIN = "Clear the whole run, so that it starts again from extract."


class _State(pydantic.BaseModel):
    """All of `Logs` but the counts."""

    counted_with: str
    day: date
    unreadable: dict[date, str]
    readable: list[date]
    accepted: Accepted
    accept_data: bool
    stories: Stories


def put(store: Store, content: bytes) -> str:
    """A failed night's files wait for a retry, or for `snapshots prune`."""
    name = f"work/{uuid4().hex}"
    store.files.write(name, content)
    return name


def get(store: Store, name: str) -> bytes:
    try:
        return store.files.read(name)
    except MissingFile:
        raise BanditError(
            f"{store.files.describe(name)} is gone, or this worker has another store. "
            + _START_AGAIN
        ) from None


def pack_logs(logs: Logs) -> bytes:
    readable = {day: log for day, log in logs.days.items() if isinstance(log, DayLog)}
    state = _State(
        counted_with=_counted_with(logs.settings),
        day=logs.day,
        unreadable={day: str(cause) for day, cause in logs.days.items() if day not in readable},
        readable=list(readable),
        accepted=logs.accepted,
        accept_data=logs.accept_data,
        stories=logs.stories,
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("state.json", state.model_dump_json())
        for day, log in readable.items():
            archive.writestr(f"{day}.zip", pack(log))
    return content.getvalue()


def unpack_logs(content: bytes, settings: Settings) -> Logs:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        state = _State.model_validate_json(archive.read("state.json"))
        if state.counted_with != _counted_with(settings):
            raise BanditError(f"The settings have changed since extract ran. {_START_AGAIN}")
        readable = {day: unpack(archive.read(f"{day}.zip")) for day in state.readable}
    unreadable = {day: BadData(cause) for day, cause in state.unreadable.items()}
    days: Days = {**readable, **unreadable}
    return Logs(state.day, days, state.accepted, state.stories, settings, state.accept_data)


def _counted_with(settings: Settings) -> str:
    """The settings under which the counts mean what they say, and cover the window."""
    window = {"window_days", "exclude_days"}
    return settings.model_dump_json(
        include={"timezone": True, "reward": True, "features": True, "model": window}
    )
