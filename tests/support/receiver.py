"""A webhook on loopback that keeps what it is sent."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Receiver:
    def __init__(self):
        self.port, self.posts, self.refused, self.down = None, [], 0, set()

    def url(self, path="page"):
        return f"json://127.0.0.1:{self.port}/{path}"

    def payloads(self, path="page"):
        return [payload for to, payload in self.posts if to == path]

    def titles(self, path="page"):
        return [payload["title"] for payload in self.payloads(path)]


@contextmanager
def receiving():
    receiver = Receiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if down := self.path[1:] in receiver.down:
                receiver.refused += 1
            else:
                receiver.posts.append((self.path[1:], payload))
            self.send_response(503 if down else 200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.port = server.server_port
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
