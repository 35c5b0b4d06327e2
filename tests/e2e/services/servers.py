"""The servers that the scenarios call. Each listens on every address of its namespace."""

import contextlib
import http.server
import os
import shutil
import socket
import socketserver
import ssl
import threading
import time
import urllib.parse

from harness import run

SSH_USER = "tester"
BUSY_PORT = 8443
# A veth reorders the packets that two CPUs send, and TCP then retransmits them. So the servers stay
# on this CPU, and so do the clients whose long transfers must be free of loss.
CPU = min(os.sched_getaffinity(0))


class _Page(http.server.BaseHTTPRequestHandler):
    """Answers /?think=SECONDS&size=BYTES."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        asked = dict(urllib.parse.parse_qsl(self.path.partition("?")[2]))
        time.sleep(float(asked.get("think", 0)))
        size = int(asked.get("size", 2000))
        self.send_response(200)
        self.send_header("Content-Length", size)
        self.end_headers()
        self.wfile.write(bytes(size))

    def log_message(self, *_):
        pass


class _BusyPage(_Page):
    """It is slow to read the end of a TLS handshake, as a loaded server is. Its kernel delays the
    acknowledgement meanwhile, so a nearby client sends its request again as a tail loss probe."""

    def setup(self):
        self.request.setblocking(False)
        while True:
            with contextlib.suppress(ssl.SSLWantReadError):
                self.request.do_handshake()
                break
            time.sleep(0.03)
        self.request.setblocking(True)
        super().setup()


class _WebServer(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6  # It takes IPv4 too.
    daemon_threads = True
    request_queue_size = 128


class _ServerFailure(socketserver.BaseRequestHandler):
    def handle(self):
        query, sender = self.request
        sender.sendto(query[:2] + b"\x81\x82" + query[4:], self.client_address)


@contextlib.contextmanager
def _serving(server):
    def serve():
        os.sched_setaffinity(0, {CPU})
        server.serve_forever(0.05)

    with server:
        threading.Thread(target=serve).start()
        try:
            yield
        finally:
            server.shutdown()


def tls_context(folder):
    """OpenSSL's defaults, which are TLS 1.3 and two session tickets after each handshake."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    made = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    run("openssl", *made.split(), "-keyout", key, "-out", certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def web_server(namespace, port, tls=None):
    with namespace.entered():
        server = _WebServer(("::", port), _BusyPage if port == BUSY_PORT else _Page)
    if tls:
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    return _serving(server)


def resolver(namespace, addresses):
    """dnsmasq, on those addresses only. It knows the names under good.test, denies those under
    missing.test, and passes on the SERVFAIL that its upstream gives for the rest."""
    with namespace.entered():
        upstream = socketserver.UDPServer(("127.0.0.1", 5353), _ServerFailure)
    options = "-d --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces".split()
    zones = "--address=/good.test/#", "--address=/missing.test/", "--server=127.0.0.1#5353"
    listening = (f"--listen-address={address}" for address in addresses)
    namespace.start("dnsmasq", *options, *zones, *listening).wait_for("started")
    return _serving(upstream)


def start_sshd(namespace, folder, port=22):
    """It has a /run and a list of users of its own, and lets in the holder of folder/ssh-key."""
    key, users = folder / "ssh-key", folder / "passwd"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    users.write_text(f"{SSH_USER}:*:0:0::{folder}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n")
    private = 'mount -t tmpfs run /run && mkdir -m 755 /run/sshd && mount --bind "$0" /etc/passwd'
    settings = f"-oAuthorizedKeysFile={key}.pub", "-oStrictModes=no", "-oPidFile=none"
    sshd = shutil.which("sshd"), "-De", "-f", "/dev/null", "-p", port, "-h", key, *settings
    namespace.start("sh", "-c", private + ' && exec "$@"', users, *sshd).wait_for("listening", 2)
