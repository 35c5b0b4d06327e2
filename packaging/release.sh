# What scripts/package and scripts/release share. Sourced after lib.sh and debian.sh, not run.
# shellcheck shell=bash disable=SC2034,SC2154

set -euo pipefail
umask 022
# Every file bears the date of the commit.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -C "$root" log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
version=$(sed -n 's/^project(weir VERSION \([0-9.]*\) .*/\1/p' "$root/CMakeLists.txt")

# Copies one package's notice into the current folder, and prints its source's name and version.
copy_notice() {
    local source
    # shellcheck disable=SC2016
    source=$(dpkg-query --show --showformat '${source:Package} ${source:Version}' "$1")
    cp "$sysroot/usr/share/doc/${1%:*}/copyright" "${source% *}.copyright"
    echo "$source"
}

# copy_notices FOLDER LIST...: gives the folder the notice of each static library from which the
# linker took anything, and a file SOURCES that names their Debian source packages.
copy_notices() (
    local library package
    mkdir -p "$1"
    cd "$1"
    {
        awk '$2 > 0 && $3 ~ /^\// { print $3 }' "${@:2}" | xargs realpath | sort -u | while read -r library; do
            if [[ $library == "$(realpath "$static_libraries")"/* ]]; then
                cp "${library%/*}/copyright" "$(cut -d ' ' -f 1 "${library%/*}/version").copyright"
                cat "${library%/*}/version"
            else
                package=$(dpkg-query --search "*/lib/${library##*/lib/}")
                copy_notice "${package%%: *}"
            fi
        done
        # These consist of headers, so the linker does not see them.
        for package in libcli11-dev nlohmann-json3-dev; do copy_notice $package; done
    } | sort -u >SOURCES
)

# lay_out KIND PREFIX FOLDER: builds the programs for the `archive` or the `package`, and puts what
# is installed under PREFIX into FOLDER.
lay_out() {
    local kind=$1 prefix=$2 folder=$3
    static_libraries=$("$root/packaging/static-libraries" "$arch")
    rm -rf "$build/for-$kind" # Ninja would not notice that a static library has been updated.
    "$root/scripts/build" -DWEIR_STATIC_LIBRARIES="$static_libraries" {,"$kind"-}weir{,-report}
    grep -q '^CMAKE_BUILD_TYPE:STRING=Release$' "$build/CMakeCache.txt" ||
        die "$build is not a release build; name another folder in WEIR_BUILD"
    DESTDIR=$folder.root cmake --install "$build" --prefix "$prefix" >/dev/null
    mv "$folder.root$prefix" "$folder"
    cp "$build/for-$kind"/weir{,-report} "$folder/bin"
    copy_notices "$folder/share/doc/weir/bundled" "$build/for-$kind"/*.archives
}
