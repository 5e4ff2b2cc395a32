"""The morning report: one HTML page, drawn from the store alone, that works offline."""

import os
from datetime import UTC, datetime
from pathlib import Path

from nightly_bandit.errors import SettingsError, StoreError
from nightly_bandit.settings import Settings
from nightly_bandit.store import Files

REPORT_FILE = "report.html"


def write_report(settings: Settings, path: str | os.PathLike[str] | None = None) -> str:
    """Write the page to a path or URL, or by default into the store, and say where it went."""
    from nightly_bandit.report.page import render  # loads matplotlib

    files, name = _destination(path) if path else (Files(settings.store_url), REPORT_FILE)
    page = render(settings, datetime.now(UTC)).encode()
    try:
        files.write(name, page)
    except StoreError as error:
        if not path:
            raise
        cause = str(error).partition(" Check store.url")[0]
        raise StoreError(f"{cause} Give the report another path.") from None
    return files.describe(name)


def _destination(path: str | os.PathLike[str]) -> tuple[Files, str]:
    text = os.fspath(path)
    if "://" in text:
        folder, _, name = text.rpartition("/")
        return Files(folder), name or REPORT_FILE
    file = Path(text).expanduser().resolve()
    if file.is_dir() or text.endswith("/"):
        file /= REPORT_FILE
    if file.suffix.lower() not in (".html", ".htm"):  # a slip must not replace the warehouse
        raise SettingsError(f"{text} is not a folder, nor a name that ends in .html.")
    return Files(file.parent), file.name
