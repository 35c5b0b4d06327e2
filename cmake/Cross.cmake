# A toolchain file that builds for another architecture with this machine's clang. It needs a folder
# with Debian's libraries for that architecture, which scripts/debian.sh makes.

# CMake may run again later without these variables, so the cache remembers them.
set(WEIR_MACHINE $ENV{WEIR_MACHINE} CACHE STRING "The architecture, as `uname -m` names it")
set(WEIR_SYSROOT $ENV{WEIR_SYSROOT} CACHE PATH "The folder with that architecture's libraries")

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${WEIR_MACHINE})
set(CMAKE_SYSROOT ${WEIR_SYSROOT})
set(triplet ${WEIR_MACHINE}-linux-gnu)

set(CMAKE_C_COMPILER clang)
set(CMAKE_C_COMPILER_TARGET ${triplet})
set(CMAKE_CXX_COMPILER clang++)
set(CMAKE_CXX_COMPILER_TARGET ${triplet})
set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)

# Programs come from this machine, and everything else from the sysroot.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${WEIR_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${WEIR_SYSROOT}/usr/lib/${triplet}/pkgconfig:${WEIR_SYSROOT}/usr/share/pkgconfig)
