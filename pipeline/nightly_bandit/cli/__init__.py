"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import atexit
import gc
import logging
import os
import sys

import typer

from nightly_bandit.cli import (
    check,
    evaluate,
    night,
    report,
    serve,
    setup,
    simulate,
    snapshots,
    sql,
    status,
    stories,
    sync,
    vectors,
)
from nightly_bandit.cli.common import fail
from nightly_bandit.errors import BanditError

app = typer.Typer(
    help="The nightly job behind a home-screen slot: warehouse logs in, guarded snapshots out.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"terminal_width": 100, "help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,  # they print local variables, and so passwords
    rich_markup_mode=None,
)
for command in (
    *(setup.demo, setup.init, check.check),
    *(night.run, night.backfill, status.status, sync.sync_stories),
    *(evaluate.evaluate, evaluate.tune, simulate.simulate, report.report),
    sql.sql,
    serve.serve,
):
    app.command()(command)
snapshots.app.command()(vectors.vectors)
app.add_typer(snapshots.app, name="snapshots")
app.add_typer(stories.app, name="stories")


def main() -> None:
    # The matrices are small and many: threads only slow them, most of all on a busy worker.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000, 20, 20)  # imports and counts make many objects, and few cycles
    atexit.register(gc.freeze)  # or the last collection walks every one of them
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    notices = logging.getLogger("nightly_bandit")
    notices.addHandler(logging.StreamHandler())
    notices.propagate = False
    try:
        app()
    except BanditError as error:
        fail(error, as_json="--json" in sys.argv)
