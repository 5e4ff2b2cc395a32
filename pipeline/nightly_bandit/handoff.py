"""Handing a night from one worker to the next through the store: tasks pass only a name."""

import io
import json
import zipfile
from datetime import date, datetime
from uuid import uuid4

import pyarrow as pa

from nightly_bandit.job import Job
from nightly_bandit.warehouse.decode import Decoder


def save(job: Job) -> str:
    """Store what `extract` read, and return the file's name. Remove it when the night is done."""
    content, decoder = io.BytesIO(), Decoder(job.settings.features)
    with zipfile.ZipFile(content, "w") as archive:
        state = {
            "started": job.started.isoformat(),
            "days": [str(day) for day in job.logs],
            "unreadable": {str(day): cause for day, cause in job.unreadable.items()},
            "story_features": job.story_features,
        }
        archive.writestr("job.json", json.dumps(state))
        for day, log in job.logs.items():
            batch, options = decoder.to_batch(log), pa.ipc.IpcWriteOptions(compression="zstd")
            with (
                archive.open(f"{day}.arrow", "w", force_zip64=True) as file,
                pa.ipc.new_stream(file, batch.schema, options=options) as stream,
            ):
                stream.write(batch)
    name = f"work/{uuid4().hex}.zip"
    job.files.write(name, content.getvalue())
    return name


def restore(job: Job, name: str) -> None:
    """Make a new job carry on where the one that saved `name` left off."""
    decoder = Decoder(job.settings.features)
    with zipfile.ZipFile(io.BytesIO(job.files.read(name))) as archive:
        state = json.loads(archive.read("job.json"))
        job.started = datetime.fromisoformat(state["started"])
        job.story_features = state["story_features"]
        job.unreadable = {date.fromisoformat(d): why for d, why in state["unreadable"].items()}
        for day in map(date.fromisoformat, state["days"]):
            job.logs[day] = decoder.day_log(day, pa.ipc.open_stream(archive.read(f"{day}.arrow")))
