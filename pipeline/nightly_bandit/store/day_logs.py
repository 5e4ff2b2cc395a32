"""Counted days, kept so that a later night need not count them again.

A file is named for the fingerprint of the rows that it was counted from, so changed logs never find
an old one. Losing any of these files costs only time.
"""

import io
import json
import zipfile
from collections.abc import Sequence
from dataclasses import fields
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from nightly_bandit.data.categorical import Categorical
from nightly_bandit.data.daylog import DayLog
from nightly_bandit.store.files import Files

_FOLDER = "counts"
_NAME = r"\d{4}-\d\d-\d\d_[0-9a-f]+\.zip"
_GROUPS = ("contexts", "shown")  # the fields that hold a column for each feature


class DayLogs:
    def __init__(self, files: Files) -> None:
        self._files = files

    def find(self, day: date, fingerprint: str) -> DayLog | None:
        """Without detail. None if it was not kept, or cannot be read."""
        try:
            return unpack(self._files.read(f"{_FOLDER}/{_name(day, fingerprint)}"))
        except Exception:  # a damaged zip raises many kinds
            return None

    def keep(self, logs: Sequence[DayLog], since: date) -> None:
        """In place of other counts of their days, and of all days before `since`."""
        wanted = {_name(log.day, log.fingerprint): log for log in logs if log.fingerprint}
        kept = set(self._files.names(_FOLDER, _NAME))
        for name in sorted(wanted.keys() - kept):
            self._files.write(f"{_FOLDER}/{name}", pack(wanted[name].without_detail()))
        days = {log.day for log in logs}
        for name in kept - wanted.keys():
            day = date.fromisoformat(name.partition("_")[0])
            if day < since or day in days:
                self._files.remove(f"{_FOLDER}/{name}")


def pack(log: DayLog) -> bytes:
    """A zip, for its checksums, of the numbers in Arrow's format and all else as JSON."""
    columns = {field.name: getattr(log, field.name) for field in fields(log)}
    labels = {name: columns.pop(name) for name in ("day", "bad_rows", "fingerprint")}
    for group in _GROUPS:
        columns |= {f"{group}.{name}": column for name, column in columns.pop(group).items()}
    coded = {name: each for name, each in columns.items() if isinstance(each, Categorical)}
    labels["values"] = {name: column.values for name, column in coded.items()}
    batch = pa.record_batch(columns | {name: column.codes for name, column in coded.items()})

    content = io.BytesIO()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("labels.json", json.dumps(labels, default=str), zipfile.ZIP_DEFLATED)
        with (
            archive.open("columns.arrow", "w", force_zip64=True) as file,
            pa.ipc.new_stream(file, batch.schema, options=options) as stream,
        ):
            stream.write(batch)
    return content.getvalue()


def unpack(content: bytes) -> DayLog:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        labels = json.loads(archive.read("labels.json"))
        (batch,) = pa.ipc.open_stream(archive.read("columns.arrow"))
    values = labels.pop("values")
    columns: dict[str, Any] = {group: {} for group in _GROUPS}
    for name, stored in zip(batch.schema.names, batch.columns, strict=True):
        column: Any = np.asarray(stored)
        if not column.any():  # new zeros take no memory
            column = np.zeros(len(column), column.dtype)
        group, _, feature = name.partition(".")
        if group == "contexts":
            columns[group][feature] = Categorical(list(map(tuple, values[name])), column)
        elif group == "shown":
            columns[group][feature] = Categorical(values[name], column)
        else:
            columns[name] = Categorical(values[name], column) if name in values else column
    return DayLog(date.fromisoformat(labels.pop("day")), **labels, **columns)


def _name(day: date, fingerprint: str) -> str:
    return f"{day}_{fingerprint}.zip"
