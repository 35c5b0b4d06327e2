#!/usr/bin/env bash
# usage: scripts/vm --kernel 6.1 --cpus 2 --init systemd tests/install/units.sh PACKAGE
# Installs the package in the guest, follows the guide, and tries the units under systemd.
set -euo pipefail
[[ -n ${WEIR_VM-} && -d /run/systemd/system ]] || { sed -n '2s/^# //p' "$0" >&2 && exit 2; }
trap 'echo "failed at line $LINENO"; journalctl --no-pager -n 60 -u "weir*"' ERR

manual=$(dirname "$0")/../../docs/guide/alerts.md
passed() { echo "passed at $SECONDS s: $*"; }
property() { systemctl show --value --property "$1" "${2:-weir.service}"; }
logged() { journalctl --quiet --no-pager -u weir.service --grep "$1" >/dev/null; }

eventually() {
    local deadline=$((SECONDS + 120))
    until "$@" 2>/dev/null; do
        ((SECONDS < deadline)) || return 1
        sleep 1
    done
}

# The manual shows each file in a block that begins with its name.
from_manual() {
    mkdir -p "$(dirname "$1")"
    sed -n "\\|^# $1\$|,/^\`\`\`/p" "$manual" | sed '1d;$d' >"$1"
    [[ -s $1 ]]
}

# If the host is a container, the guest has inherited its rule that packages may start no service.
rm -f /usr/sbin/policy-rc.d
dpkg --install "$1" >/dev/null
ip link add tx0 type veth peer name eth1 address 02:00:00:00:00:02
ip route add local 198.18.0.0/15 dev lo
ip link set tx0 up
ip link set eth1 up

cat >/run/receiver.py <<'END'
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with open("/run/posts", "ab") as posts:
            posts.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.send_response(204)
        self.end_headers()

HTTPServer(("127.0.0.1", 8080), Handler).serve_forever()
END
systemd-run --quiet python3 /run/receiver.py

install -m 0640 -g weir /dev/null /etc/weir/sensor.conf
from_manual /etc/weir/sensor.conf
from_manual /etc/default/weir
sed -i 's|https://[^"]*|http://localhost:8080/SECRET|; s|^home .*|home 198.18.0.0/15|' /etc/weir/sensor.conf
eventually weir check -f /etc/weir/sensor.conf --notify

systemctl start weir.service weir-report.timer
[[ $(property SubState) == running && $(property Type) == notify ]]
weir dump --last 1s >/dev/null
passed "start, and readiness"

# has_rules NUMBER: whether nftables and BIRD each have that many rules for the flood.
has_rules() {
    [[ $(nft list table inet weir | grep -c 'ip daddr 198.19.255.5 udp sport 123') == "$1" &&
        $(birdc show route table weir4 | grep -c 'dst 198.19.255.5/32') == "$1" ]]
}
echo 'router id 192.0.2.1; protocol device {}' >/etc/bird/bird.conf
systemctl start bird.service weir-nft.path weir-bird.path
eventually test -s /var/lib/weir-bird/flowspec.conf
grep '^include .*flowspec' "${manual%/*}/stop-a-flood.md" >>/etc/bird/bird.conf
birdc configure >/dev/null

# What a program may do in the sandbox.
install -m 4755 /usr/bin/id /usr/local/bin/like-sudo
install -m 2755 -g mail /usr/bin/id /usr/local/bin/like-sendmail
install -d -m 0777 /home/open /srv/open
cat >/usr/local/bin/probe <<'END'
#!/bin/sh
try() { if "$@" >/dev/null 2>&1; then echo yes; else echo no; fi; }
jit='import mmap; mmap.mmap(-1, 4096, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)'
echo "$(like-sudo -un) $(like-sendmail -gn) python=$(try python3 -c '')" \
    "curl=$(try curl -f -d '{}' localhost:8080) jit=$(try python3 -c "$jit")" \
    "home=$(try ls /home/open) srv=$(try touch /srv/open/x)" \
    "admin=$(try ip link set tx0 down) $WEIR_VICTIMS" >/var/lib/weir/probed
END
chmod +x /usr/local/bin/probe
printf '%s\n' 'trigger "probe" "floods > 0" capture=no exec="/usr/local/bin/probe"' \
    'notify syslog' >>/etc/weir/sensor.conf

pid=$(property MainPID)
systemctl reload weir.service
eventually logged 'configuration reloaded'
[[ $(property MainPID) == "$pid" && $(property SubState) == running ]]
passed reload

"$WEIR_BUILD/weir-traffic" -i tx0 --pace reflection:packets=60000,pps=10000
eventually grep -q '"event":"suspect".*flood at 198.19.255.5' /run/posts
eventually logged '^suspect: incident 1'
passed "a webhook, and syslog"
eventually test -s /var/lib/weir/probed
echo 'weir weir python=yes curl=yes jit=no home=no srv=no admin=no 198.19.255.5' | diff - /var/lib/weir/probed
eventually has_rules 1
eventually grep -q '"event":"cleared"' /run/posts
eventually has_rules 0
[[ $(tcpdump -n --count -r /var/lib/weir/captures/flood-*.pcap 2>/dev/null) != '0 packets' ]]
passed "exec= in the sandbox, and the units for nftables and BIRD"

eventually test -s /var/lib/weir/www/index.html
[[ $(property Result weir-report.service) == success ]]
reads_pages() { setpriv --reuid nobody --regid "$1" --clear-groups cat /var/lib/weir/www/index.html &>/dev/null; }
reads_pages weir
if reads_pages nogroup; then false; fi
passed "the report timer, and who may read its pages"

eventually test "$(property WatchdogTimestampMonotonic)" -gt 0
[[ $(property NRestarts) == 0 ]]
"$WEIR_BUILD/weir-traffic" -i tx0 --pace reflection:packets=60000,pps=10000
eventually has_rules 1
kill -STOP "$pid"
eventually logged 'Watchdog timeout' || eventually logged 'Watchdog timeout'
restarted() { [[ $(property NRestarts) == 1 && $(property SubState) == running ]]; }
eventually restarted
eventually has_rules 0
passed "the watchdog, and no rule left behind"

systemctl stop weir.service
[[ $(property Result) == success ]]
if logged SECRET; then false; fi
passed stop

echo 'WEIR_OPTIONS="-i lo --owners"' >/etc/default/weir
systemctl start weir.service
eventually logged 'naming processes through /sys/fs/cgroup$'
systemd-run --quiet --unit backup curl -sf -d '{}' localhost:8080
owned() { weir dump --last 120s --format csv --list processes | grep -q ',curl,backup.service,'; }
eventually owned
passed "owners, from the sandbox"

echo 'WEIR_OPTIONS="-i eth1 --mirror"' >/etc/default/weir
systemctl enable --quiet weir.service
pid=$(property MainPID)
dpkg --install "$1" >/dev/null
[[ $(property MainPID) != "$pid" && $(property SubState) == running ]]
"$WEIR_BUILD/weir-traffic" -i tx0 --pace reflection:packets=60000,pps=10000
eventually has_rules 1
dpkg --remove weir >/dev/null
eventually has_rules 0
[[ $(property SubState) == dead && -z $(find /etc/systemd -name 'weir*') ]]
passed "an upgrade restarts the sensor, and a removal leaves no rule behind"
