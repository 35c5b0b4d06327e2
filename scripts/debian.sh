# Fetches Debian's sources, and its packages for another architecture, without installing anything.
# Sourced after lib.sh, not run.
# shellcheck shell=bash disable=SC2034,SC2154

set -euo pipefail

native=$(dpkg --print-architecture)
declare -A machines=([amd64]=x86_64 [arm64]=aarch64)

# apt_for ARCH ARGUMENT...: runs apt-get with package lists of its own, as on a machine of that
# architecture that has nothing installed. It needs no privilege.
apt_for() {
    local state=$cache/apt-$1
    apt-get -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o APT::Install-Recommends=false \
        -o APT::Sandbox::User="$(id -un)" -o Dir::Etc::SourceList="$state/sources.list" \
        -o Dir::Etc::SourceParts=/dev/null -o Dir::State="$state" -o Dir::State::status=/dev/null \
        -o Dir::Cache="$state" -o Debug::NoLocking=true "${@:2}"
}

# Prints this machine's Debian mirrors, as lines of sources.list without their first word.
debian_mirrors() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u
}

# update_lists ARCH: fetches the lists, at most once an hour. Offline, the old ones will do.
update_lists() (
    local state=$cache/apt-$1
    mkdir -p "$state"/{lists,archives}/partial
    exec 9>"$state.lock"
    flock 9
    [[ -z $(find "$state" -maxdepth 1 -name updated -mmin -60) ]] || return 0
    [[ -n $(debian_mirrors) ]] || as_root apt-get -qq update || true
    [[ -n $(debian_mirrors) ]] || die "this needs Debian, and apt knows no Debian mirror here"
    debian_mirrors | sed 's/.*/deb &\ndeb-src &/' >"$state/sources.list"
    if apt_for "$1" update --error-on=any; then touch "$state/updated"; else say "trying the old lists"; fi
)

# cached FOLDER KEY COMMAND...: runs the command in an empty FOLDER, unless it last did so with the
# same key. Keys name the versions of packages, so an updated package is fetched or built again.
cached() (
    local folder=$1 key=$2
    mkdir -p "${folder%/*}"
    exec 9>"$folder.lock"
    flock 9
    [[ $(cat "$folder.key" 2>/dev/null) != "$key" ]] || return 0
    rm -rf "$folder.key" "$folder"
    mkdir "$folder"
    cd "$folder"
    "${@:3}"
    echo "$key" >"$folder.key"
)

# Records one package in the root's dpkg database, given the names of its files on standard input.
# Each path begins with the root's folder, so that dpkg-query and dpkg-shlibdeps can tell from
# outside the root which package a file belongs to.
register() {
    local name file
    name=$(dpkg-deb --field "$1" Package)
    printf 'Status: install ok installed\n%s\n\n' \
        "$(dpkg-deb --field "$1" Package Version Source Architecture Maintainer Description)" >>var/lib/dpkg/status
    sed -E "s,^\./(lib|bin|sbin)/,./usr/\1/,; /\/$/d; s,^\.,$PWD," >"var/lib/dpkg/info/$name.list"
    dpkg-deb --control "$1" control
    for file in shlibs symbols; do
        [[ ! -f control/$file ]] || mv "control/$file" "var/lib/dpkg/info/$name.$file"
    done
    rm -r control
}

unpack_here() {
    local package link
    say "unpacking Debian's $1 packages into $PWD"
    mkdir -p debs/partial usr/{bin,lib,sbin} var/lib/dpkg/info
    # clang names headers as lib/gcc/../../include, which Ninja shortens without following the link.
    # So `include` must exist at the top too.
    ln -s usr/{bin,include,lib,sbin} .
    apt_for "$1" -o Dir::Cache::archives="$PWD/debs" --download-only install "${@:2}" >/dev/null
    for package in debs/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -xv --keep-directory-symlink --quoting-style=literal |
            register "$package"
    done
    rm -r debs
    # An absolute link would lead a linker out of this root, to the libraries of this machine.
    find usr/lib -name '*.so*' -lname '/*' | while read -r link; do
        ln -sfn "$(realpath -ms --relative-to "${link%/*}" ".$(readlink "$link")")" "$link"
    done
}

# foreign_root FOLDER ARCH PACKAGE...: unpacks the packages, with all that they depend on. It runs
# none of their scripts, since this machine could not.
foreign_root() {
    cached "$1" "$(apt_for "$2" --print-uris install "${@:3}" | cut -d ' ' -f 2 | sort)" unpack_here "${@:2}"
}

# use_architecture ARCH: makes later builds use that architecture. For any other than this machine's
# it fetches the libraries, and moves `build` to a folder of its own.
use_architecture() {
    local packages
    [[ -n ${machines[$1]-} ]] || die "--arch takes one of: ${!machines[*]}"
    arch=$1 triplet=${machines[$1]}-linux-gnu sysroot=
    update_lists "$arch"
    [[ $arch != "$native" ]] || return 0
    "$root/scripts/setup" cross
    sysroot=$cache/sysroot-$arch
    mapfile -t packages < <("$root/scripts/setup" --list libraries static)
    foreign_root "$sysroot" "$arch" g++ "${packages[@]}"
    [[ ${build##*/} == "$arch" ]] || build=$build/$arch
    export WEIR_BUILD=$build WEIR_SYSROOT=$sysroot WEIR_MACHINE=${machines[$arch]}
    export CMAKE_TOOLCHAIN_FILE=$root/cmake/Cross.cmake DPKG_ADMINDIR=$sysroot/var/lib/dpkg
}
