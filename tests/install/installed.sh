#!/usr/bin/env bash
# Runs in a clean root in which the package has just been installed: see scripts/check-install.
set -euo pipefail
trap 'echo "failed: $BASH_COMMAND" >&2' ERR

[[ -z $(command -v cc gcc clang bpftool) ]]
[[ -z $(dpkg --verify weir) ]]
[[ -z $(find /etc/systemd -name 'weir*' 2>/dev/null) ]]
[[ $(cat /proc/[0-9]*/comm 2>/dev/null) != *weir* ]]
[[ $(dpkg-query --show --showformat '${Conffiles}' weir) == */etc/weir/weir.conf* ]]
ls /usr/lib/systemd/system/weir{.service,-report.service,-report.timer} \
    /usr/share/man/{man8/weir.8,man5/weir.conf.5}.gz \
    /usr/share/bash-completion/completions/weir /usr/share/doc/weir/CHANGELOG.md >/dev/null
for config in /etc/weir/weir.conf /usr/share/weir/*.conf; do
    weir check -f "$config" >/dev/null
done

ip netns add near
ip netns add far
ip -n near link add tx0 type veth peer name rx0 address 02:00:00:00:00:02 netns far
ip -n near address add 198.18.0.1/24 dev tx0
ip -n far address add 198.18.0.2/24 dev rx0
ip -n near link set tx0 up
ip -n far link set rx0 up
ip -n near neigh add 198.18.0.2 lladdr 02:00:00:00:00:02 dev tx0

# As the unit runs it: the package's user, with four capabilities.
capabilities=+bpf,+perfmon,+net_admin,+net_raw
install -d -o weir -g weir /var/lib/weir /run/weir
ip netns exec far setpriv --reuid weir --regid weir --clear-groups --inh-caps $capabilities \
    --ambient-caps $capabilities weir run -i rx0 --hook xdp -o /var/lib/weir -e 'probe=udp port 9' 2>/tmp/log &
sensor=$!
timeout 30 sh -c 'until grep -q "listening on" /tmp/log; do sleep 0.1; done' || { cat /tmp/log; false; }
ip netns exec near bash -c 'for _ in {1..1000}; do echo probe >/dev/udp/198.18.0.2/9; done'
kill $sensor
wait $sensor

# A frame is 42 bytes of headers and 6 of text. The packets may fall into two periods.
counted=$(weir dump -o /var/lib/weir --since 1h --format json |
    grep -o '"label": *"probe", *"packets": *[0-9]*, *"bytes": *[0-9]*' |
    awk -F '[:,]' '{ packets += $4; bytes += $6 } END { print packets, bytes }')
echo "counted packets and bytes: $counted"
[[ $counted == "1000 48000" ]]
weir report -o /var/lib/weir
[[ -s /var/lib/weir/www/index.html ]]

dpkg --purge weir >/dev/null
[[ ! -e /etc/weir && -s /var/lib/weir/history.db ]]
