# What the scripts share. Sourced, not run.
# shellcheck shell=bash disable=SC2034

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${WEIR_BUILD:-$root/build}")
cache=$(realpath -m "${WEIR_CACHE:-${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}/weir}")
python=/usr/bin/python3 # The one that sees Debian's packages.
PATH=$PATH:/usr/sbin:/sbin
sanitizer_options=(-DWEIR_FUZZ=ON -DCMAKE_BUILD_TYPE=Sanitize "-DCMAKE_CXX_FLAGS_SANITIZE=-O1 -g1")

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
    say "$@"
    exit 1
}

# A script's help is its opening comment.
help_if_asked() {
    [[ ${1-} == -h || ${1-} == --help ]] || return 0
    sed -n '2,/^$/s/^# \{0,1\}//p' "$0"
    exit 0
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Whether this process may make network namespaces and load BPF programs.
privileged() {
    local effective needed=$((1 << 12 | 1 << 13 | 1 << 21 | 1 << 38 | 1 << 39))
    effective=0x$(awk '/^CapEff/ { print $2 }' /proc/self/status)
    (((effective & needed) == needed)) && unshare --net true 2>/dev/null
}

# Asks for a password if there is a terminal to ask on.
can_sudo() {
    ((EUID != 0)) && command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo true; }
}

# Starts this script again as root, with the settings that sudo would drop.
rerun_as_root() {
    local name settings=("WEIR_BUILD=$build" WEIR_BUILT=1 PYTHONDONTWRITEBYTECODE=1)
    for name in CI NO_COLOR WEIR_CAPTURES WEIR_JOBS WEIR_SEED WEIR_UPDATE_GOLDEN; do
        [[ -z ${!name-} ]] || settings+=("$name=${!name}")
    done
    exec sudo env "${settings[@]}" "$0" "$@"
}

# prepare GROUP [TARGET...]: installs that group's packages and builds, unless WEIR_BUILT is set.
prepare() {
    [[ -z ${WEIR_BUILT-} ]] || return 0
    "$root/scripts/setup" build "$1"
    "$root/scripts/build" "${@:2}"
}
