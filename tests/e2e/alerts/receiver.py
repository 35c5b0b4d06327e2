"""A webhook's far end, inside a namespace."""

import contextlib
import json
import os
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import wait_until

from .services import SERVICES, Refused, teams

SECRET = "T0P5ECRET"
RETRY_AFTER = 3


class Receiver:
    """`statuses` answer the next posts, after which it takes each. None is no answer at all."""

    def __init__(self, namespace, certificate=None):
        self.posts, self.times, self.statuses, self.attempt_times = [], [], [], []
        self._closing = threading.Event()
        with namespace.entered():
            self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.name = f"http{'s' * bool(certificate)}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.name}/hooks/{SECRET}"
        self.line = f'notify "{self.url}"\n'
        threading.Thread(target=self._server.serve_forever, args=(0.05,)).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def attempts(self):
        return len(self.attempt_times)

    @property
    def events(self):
        return [post["event"] for post in self.posts]

    def wait_for(self, count, timeout=30):
        wait_until(lambda: len(self.posts) >= count, f"{count} posts", timeout)
        return self.posts

    def _answer(self, path, body):
        """Returns the status for a post that is not to fail."""
        if path != f"/hooks/{SECRET}":
            return 400
        self.times.append(time.time())
        self.posts.append(body)
        return 200

    def _handler(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.statuses.pop(0) if receiver.statuses else 200
                receiver.attempt_times.append(time.monotonic())
                if status is None:
                    receiver._closing.wait()
                    return
                if self.headers["Content-Type"] != "application/json":
                    status = 400
                self.send_response(receiver._answer(self.path, body) if status == 200 else status)
                if status == 429:
                    self.send_header("Retry-After", RETRY_AFTER)
                self.end_headers()

            def log_message(self, *_):
                pass

        return Handler


class ChatServices(Receiver):
    """A proxy that answers for all of SERVICES. Run weir in its namespace, with `environment`."""

    def __init__(self, namespace):
        super().__init__(namespace)
        self.rooms = {url: [] for url in SERVICES}
        self.lines = "".join(f'notify "{url}"\n' for url in SERVICES)
        self.environment = os.environ | {"http_proxy": self.name, "no_proxy": "", "NO_PROXY": ""}

    def _answer(self, path, body):
        service = SERVICES[path]
        with contextlib.suppress(Refused):
            self.rooms[path].append(service(body))
            return 202 if service is teams else 200
        # A workflow answers before it looks at the post.
        return 202 if service is teams else 400
