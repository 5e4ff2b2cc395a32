"""A private PostgreSQL server on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg

from tests.support import free_port


def programs():
    """The folder that holds initdb, if there is one."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        """A new database, whose sessions are not in UTC and whose text does not sort by byte."""
        name = f"db_{uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as server:
            server.execute(
                f"CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'"
            )
            server.execute(f"ALTER DATABASE {name} SET timezone = 'Pacific/Chatham'")
        return self.url(name)

    def run(self, program, *arguments):
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        command = [programs() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "postgres")
        server = Postgres(Path(folder))
        server.run(
            "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"
        )
        options = f"-p {server.port} -h 127.0.0.1 -k {folder} -F"
        server.run("pg_ctl", "-o", options, "-l", f"{folder}/log", "-w", "start")
        try:
            yield server
        finally:
            server.run("pg_ctl", "-m", "immediate", "stop")
