"""`report`."""

from typing import Annotated

import typer

from nightly_bandit.cli.common import Config, Json, emit, settings_from


def report(
    output: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A path or URL. Default: report.html in the store."),
    ] = None,
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Write the morning report: one HTML page that works offline."""
    from nightly_bandit.report import write_report

    where = write_report(settings_from(config), output)
    emit({"report": where}, as_json, f"Wrote {where}")
