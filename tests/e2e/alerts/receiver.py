"""A webhook's far end, inside a namespace."""

import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import wait_until

SECRET = "T0P5ECRET"


class Receiver:
    """`statuses` answer the next posts, after which it takes each. None is no answer at all."""

    def __init__(self, namespace, certificate=None):
        self.posts, self.times, self.statuses, self.attempts = [], [], [], 0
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
    def events(self):
        return [post["event"] for post in self.posts]

    def wait_for(self, count, timeout=30):
        wait_until(lambda: len(self.posts) >= count, f"{count} posts", timeout)
        return self.posts

    def _handler(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.statuses.pop(0) if receiver.statuses else 200
                receiver.attempts += 1
                if status is None:
                    receiver._closing.wait()
                    return
                if (self.path, self.headers["Content-Type"]) != (
                    f"/hooks/{SECRET}",
                    "application/json",
                ):
                    status = 400
                if status == 200:
                    receiver.times.append(time.time())
                    receiver.posts.append(body)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        return Handler
