cmake_minimum_required(VERSION 3.22)
project(weir VERSION 0.2.0 DESCRIPTION "A network monitor that counts in XDP" LANGUAGES CXX)

option(WEIR_TESTS "Build the tests, their tools and the benchmarks" ON)
option(WEIR_WERROR "Treat warnings as errors" OFF)
option(WEIR_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(WEIR_TSAN "Build with ThreadSanitizer" OFF)
option(WEIR_FUZZ "Build the libFuzzer targets (clang only; implies WEIR_SANITIZE)" OFF)

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Component.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(bpf)
add_subdirectory(filters)
add_subdirectory(user)
add_subdirectory(tui)
include(cmake/Install.cmake)

if(WEIR_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
