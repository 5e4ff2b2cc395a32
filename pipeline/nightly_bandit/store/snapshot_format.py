"""The snapshot format: a zip of `manifest.json` and `.npy` arrays. See docs/snapshot-format.md."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from nightly_bandit.errors import BadData, StoreError, require_format
from nightly_bandit.policy.model import Model, SharedPart
from nightly_bandit.policy.weigh import Exploration
from nightly_bandit.store.fields import Arrays, Day, Record
from nightly_bandit.store.model_formats import FORMAT_1, FORMAT_2, JSON, TEXT, require_consistent

FORMAT = 2
MANIFEST = "manifest.json"

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


class UnusableModel(BadData):
    def __init__(self, day: date, cause: Exception) -> None:
        super().__init__(
            f"The model of {day} is unusable: {cause}. "
            "Check model.ridge, model.alpha and the story features for extreme values."
        )


@dataclass(frozen=True)
class Snapshot:
    id: str
    day: date
    window: Mapping[str, Any]  # its first and last day, and the counts of each day learned from
    settings: Mapping[str, Any]  # timezone, reward, features, model and exploration
    model: Model

    @property
    def format(self) -> int:
        return 1 if isinstance(self.model.shared, SharedPart) else FORMAT

    @property
    def exploration(self) -> Exploration:
        planned = self.settings["exploration"]
        return Exploration(float(planned["budget"]), float(planned["random_share"]))

    @property
    def candidate_features(self) -> Sequence[str]:
        """As configured. Format 1 has none."""
        names: Sequence[str] = self.settings.get("features", {}).get("candidate", ())
        return names

    def to_bytes(self) -> bytes:
        arrays: Arrays = {}
        try:
            fields = _LAYOUTS[self.format].write(self, "", arrays)
            return _zip({"format": self.format, **fields}, arrays)
        except ValueError as error:
            raise UnusableModel(self.day, error) from None

    @staticmethod
    def from_bytes(content: bytes, file: str) -> "Snapshot":
        """`file` is what a refusal calls it."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                require_format(manifest, FORMAT, file)
                arrays = _read_arrays(archive, manifest["checksums"])
            snapshot: Snapshot = _LAYOUTS[manifest["format"]].read(manifest, "", arrays)
            require_consistent(snapshot.model)
            if not all(0 <= share <= 1 for share in snapshot.exploration):
                raise ValueError("settings.exploration is out of range")
        except _DAMAGE as error:
            raise StoreError(
                f"The snapshot {file} is damaged ({error}). Run its night again, or roll back."
            ) from None
        return snapshot


_LAYOUTS = {
    number: Record(Snapshot, id=TEXT, day=Day(), window=JSON, settings=JSON, model=model)
    for number, model in {1: FORMAT_1, 2: FORMAT_2}.items()
}


def _zip(manifest: Mapping[str, Any], arrays: Arrays) -> bytes:
    content = io.BytesIO()
    checksums = {}
    with zipfile.ZipFile(content, "w") as archive:
        for name, array in arrays.items():
            npy = io.BytesIO()
            np.save(npy, np.ascontiguousarray(array), allow_pickle=False)
            checksums[name] = hashlib.sha256(npy.getbuffer()).hexdigest()
            # Fitted numbers do not compress; counts and zeros do.
            is_fitted = array.dtype.kind == "f" and 2 * np.count_nonzero(array) > array.size
            method = zipfile.ZIP_STORED if is_fitted else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), npy.getbuffer(), method, compresslevel=1)
        manifest = {**manifest, "checksums": checksums}
        text = json.dumps(manifest, indent=1, ensure_ascii=False, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _read_arrays(archive: zipfile.ZipFile, checksums: Mapping[str, str]) -> Arrays:
    arrays = {}
    for name, checksum in checksums.items():
        npy = archive.read(name)
        if hashlib.sha256(npy).hexdigest() != checksum:
            raise ValueError(f"{name} does not match its checksum")
        arrays[name] = np.load(io.BytesIO(npy), allow_pickle=False)
    return arrays
