"""A web server on loopback that keeps what it is sent: `from support.webhook import webhook`."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

SECRET = "s3cr3t-t0ken"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.attempts.append(self.headers)
        server.answering.wait()
        status = 400 if server.kinds and body["kind"] not in server.kinds else server.status
        if status == 200:
            server.received.append(body)
        self._answer(status, "text/plain", f"you asked for {self.path}".encode())

    def do_GET(self):
        self.server.received.append(self.path)
        self._answer(self.server.status, *self.server.content)

    def _answer(self, status, kind, content):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    """Set `status` to make it fail, or clear `answering` to make it hang."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://user:{SECRET}@{self.address}/hook/{SECRET}?key={SECRET}"
        self.status = 200
        self.kinds = None
        """If set, alerts of any other kind are rejected."""
        self.content = "image/png", b"\x89PNG"
        self.attempts, self.received = [], []
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        pass  # a client that gave up

    def stop(self):
        self.answering.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def webhook():
    server = Webhook()
    yield server
    server.stop()
