// Only the archive's static programs link this.
//
// To look up a name, glibc loads the plug-ins that /etc/nsswitch.conf lists, such as mdns4 or sss.
// Those belong to the machine's own glibc, and can crash a program that carries another version. So
// these programs use only the sources that are built into glibc: the files in /etc, and DNS.
#include <initializer_list>

#include <nss.h>

namespace {

[[gnu::constructor]] void use_built_in_name_services() {
    for (const char* database : {"hosts", "networks"})
        __nss_configure_lookup(database, "files dns");
    for (const char* database : {"services", "protocols", "ethers", "passwd", "group"})
        __nss_configure_lookup(database, "files");
}

} // namespace
