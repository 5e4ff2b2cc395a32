"""A stand-in for the pager: a webhook on loopback."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from textwrap import indent
from threading import Thread


@contextmanager
def pager(show: Callable[[str], None]) -> Iterator[str]:
    """Yields an Apprise URL, and shows each alert that is sent to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = alert["message"].removeprefix(alert["title"]).strip()
            show(indent(f"On-call receives: {alert['title']}\n{body}", "    | ", lambda _: True))
            self.send_response(200)
            self.end_headers()

        def log_message(self, format: str, *args: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"json://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
