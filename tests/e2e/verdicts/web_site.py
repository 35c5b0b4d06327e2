"""A real web server, which asks a real resolver for each request."""

import sys

# It answers each request with the address that its resolver gives for a name.
WEB_SERVER = """
import http.server, socket, socketserver, sys

class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        address = socket.getaddrinfo("backend.example", 80, socket.AF_INET)[0][4][0]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(address.encode())

socketserver.TCPServer.address_family = socket.AF_INET6
socketserver.TCPServer.request_queue_size = 128
server = socketserver.TCPServer(("::", 80), Page)
print("serving", flush=True)
server.serve_forever()
"""
BACKEND = "198.18.0.99"
# With ip=6, weir-traffic turns the IPv4 address into this IPv6 one.
TARGETS = {4: "198.19.255.5", 6: "2001:db8::c613:ff05"}


class Site:
    """A web server on the receiver, whose resolver and clients are on the sender."""

    def __init__(self, link, folder, version):
        self.link, self.version, self.target = link, version, TARGETS[version]
        link.connect(ipv6=True)
        resolver = link.sender_ip if version == 4 else link.sender_ip6
        # The server's own queries must leave from the address that is flooded.
        link.receiver.ip(
            f"address add {self.target} dev lo {'nodad' * (version == 6)}",
            f"route add {resolver} dev {link.rx} src {self.target}",
        )
        # The receiver owns the flood's sources too, and would take them for martians.
        link.receiver.sysctl(f"net.ipv4.conf.{link.rx}.accept_local", 1)
        for device in "all", link.rx:
            link.receiver.sysctl(f"net.ipv4.conf.{device}.rp_filter", 0)
        options = "--no-daemon --no-resolv --no-hosts --conf-file=/dev/null --local=/#/".split()
        record = f"--host-record=backend.example,{BACKEND}"
        link.sender.start("dnsmasq", *options, record).wait_for("started")
        (folder / "resolv.conf").write_text(f"nameserver {resolver}\n")
        resolve = "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"'
        server = sys.executable, "-c", WEB_SERVER
        link.receiver.start(*resolve, folder / "resolv.conf", *server).wait_for("serving")

    def is_served(self):
        """Whether a client gets the page, for which the server's DNS must work too."""
        url = f"http://[{self.target}]/" if self.version == 6 else f"http://{self.target}/"
        curl = "curl", "-q", "-s", "--noproxy", "*", "--max-time", 5, url
        return self.link.sender.run(*curl, status=None).stdout == BACKEND
