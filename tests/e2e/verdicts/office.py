"""An office in a /22 and a /48, and the honest conversations that cross its uplink."""

import ipaddress

from .wire import ACK, FIN, PSH, SYN, echo, ends_of, is_v6, tcp, udp

FULL = 1400


class Office:
    """Each conversation adds to `packets`. All chance comes from `random`."""

    def __init__(self, random):
        self.random, self.packets = random, []
        self.network = ipaddress.ip_network(f"198.18.{4 * random.randrange(64)}.0/22")
        self.network6 = ipaddress.ip_network(f"2001:db8:{random.randrange(1, 65536):x}::/48")
        self._places = random.sample([n for n in range(1024) if 0 < n % 256 < 255], 1000)
        self._sites = {v6: self.strangers(300, v6) for v6 in (False, True)}

    def host(self, v6=False):
        """An address of the office that nothing uses yet."""
        place = self._places.pop()
        if v6:
            return int(self.network6[0]) + (place // 256 << 64) + self.random.getrandbits(64)
        return int(self.network[place])

    def stranger(self, v6=False):
        if v6:
            return 0x3FFF << 112 | self.random.getrandbits(108)
        return 32 << 24 | self.random.getrandbits(29)

    def strangers(self, count, v6=False):
        return [self.stranger(v6) for _ in range(count)]

    def popular(self, choices):
        return choices[int(len(choices) * self.random.random() ** 3)]

    def port(self):
        return 32768 + int(self.random.random() * 28232)

    def moments(self, rate, end, start=0):
        """Random times, `rate` a second on average."""
        while (start := start + self.random.expovariate(rate)) < end:
            yield start

    def is_inbound(self, packet):
        destination = ipaddress.ip_address(ends_of(packet)[1])
        return destination in self.network or destination in self.network6

    def connection(self, time, client, server, port, segments=1, gap=0.001, rounds=1):
        """A handshake, `rounds` requests that each get `segments` in answer, and a close."""
        up, down = (client, sport := self.port(), server, port), (server, port, client, sport)
        trip, add = self.random.uniform(0.005, 0.06), self.packets.append
        add(tcp(time, *up, SYN))
        add(tcp(time := time + trip, *down, SYN | ACK))
        add(tcp(time := time + 0.0002, *up, ACK))
        for _ in range(rounds):
            add(tcp(time := time + 0.0002, *up, PSH | ACK, self.random.randint(40, 600)))
            time += trip
            for number in range(1, segments):
                add(tcp(time := time + gap, *down, ACK, FULL))
                if number % 2 == 0:
                    add(tcp(time + gap / 2, *up, ACK))
            add(tcp(time := time + gap, *down, PSH | ACK, self.random.randint(40, 900)))
        add(tcp(time := time + 0.001, *up, FIN | ACK))
        add(tcp(time := time + trip, *down, FIN | ACK))
        add(tcp(time + 0.0002, *up, ACK))

    def quic(self, time, client, server, segments=4):
        up, down = (client, sport := self.port(), server, 443), (server, 443, client, sport)
        trip, add = self.random.uniform(0.005, 0.06), self.packets.append
        add(udp(time, *up, 1250))
        add(udp(time := time + trip, *down, 1250))
        add(udp(time := time + 0.001, *up, self.random.randint(80, 600)))
        time += trip
        for number in range(segments):
            add(udp(time := time + 0.001, *down, 1250))
            if number % 2:
                add(udp(time + 0.0005, *up, self.random.randint(30, 45)))

    def query(self, time, client, server, port=53, answered=True):
        sport, between = self.port(), self.random.randint
        question, answer = (48, 48) if port == 123 else (between(28, 70), between(60, 480))
        self.packets.append(udp(time, client, sport, server, port, question))
        if answered:
            time += self.random.uniform(0.005, 0.06)
            self.packets.append(udp(time, server, port, client, sport, answer))

    def ping(self, time, client, server, answered=True):
        self.packets.append(echo(time, client, server))
        if answered:
            time += self.random.uniform(0.002, 0.06)
            self.packets.append(echo(time, server, client, reply=True))

    def browse(self, host, seconds, rate):
        """Pages by TCP and QUIC, each after a look-up, and now and then NTP and a ping."""
        sites = self._sites[is_v6(host)]
        for time in self.moments(rate, seconds):
            self.query(time, host, sites[-1])
            site, segments = self.popular(sites), self.random.randint(2, 60)
            if self.random.random() < 0.25:
                self.quic(time + 0.06, host, site, segments)
            else:
                self.connection(time + 0.06, host, site, self.popular([443, 443, 80]), segments)
        for time in self.moments(rate / 10, seconds):
            self.query(time, host, sites[-2], 123)
            self.ping(time, host, self.popular(sites))

    def serve(self, host, seconds, rate):
        """A web server, which some of its clients also ping."""
        for time in self.moments(rate, seconds):
            client, port = self.stranger(is_v6(host)), self.popular([443, 443, 80])
            self.connection(time, client, host, port, self.random.randint(2, 20))
            if self.random.random() < 0.1:
                self.ping(time, client, host)

    def resolve(self, host, seconds, rate):
        """A resolver. A few of its queries time out, and a few go by TCP."""
        servers = self.strangers(self.random.randint(2000, 4000), is_v6(host))
        for time in self.moments(rate, seconds):
            self.query(time, host, self.popular(servers), answered=self.random.random() > 0.03)
        for time in self.moments(rate / 100, seconds):
            self.connection(time, host, self.popular(servers), 53)

    def work(self, seconds, load=1.0):
        """The ordinary day: desks that browse, a web server, and a download."""
        for v6, desks in (False, self.random.randint(25, 50)), (True, 8):
            for _ in range(desks):
                self.browse(self.host(v6), seconds, 0.4 * load)
            self.serve(self.host(v6), seconds, 3 * load)
        segments = int(200 * load * seconds)
        self.connection(0, self.host(), self.stranger(), 443, segments, seconds / segments)
