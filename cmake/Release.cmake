# Links the programs for a release, from the same objects as those that the tests run.
#
#   for-archive/  Wholly static, so that they run on any distribution.
#   for-package/  They use Debian's shared libraries, except three whose interface changes with
#                 each release of Debian. So one package installs on Debian 12 and on later ones.
#
# Beside each program, PROGRAM.archives lists the static libraries and how much was taken from each.

set(WEIR_STATIC_LIBRARIES "" CACHE PATH "The folder that packaging/static-libraries has prepared")
if(NOT WEIR_STATIC_LIBRARIES)
    return()
endif()

# linked_again(KIND PROGRAM): the target KIND-PROGRAM. The linker looks for each library among the
# static ones of that kind first.
function(linked_again kind program)
    set(target ${kind}-${program})
    set(folder ${PROJECT_BINARY_DIR}/for-${kind})
    add_executable(${target} EXCLUDE_FROM_ALL)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${program} SKIP_BUILD_RPATH ON
                                               RUNTIME_OUTPUT_DIRECTORY ${folder})
    target_link_libraries(${target} PRIVATE ${program}_objects)
    target_link_directories(${target} BEFORE PRIVATE ${WEIR_STATIC_LIBRARIES}/${kind})
    target_link_options(${target} PRIVATE LINKER:--gc-sections,--as-needed
                        LINKER:--print-archive-stats=${folder}/${program}.archives)
endfunction()

foreach(program weir weir-report)
    linked_again(archive ${program})
    target_link_options(archive-${program} PRIVATE -static-pie)
    # These are what the libraries in Dependencies.cmake need in turn.
    target_link_libraries(archive-${program} PRIVATE weir_standalone
                          ssl crypto elf lzma zstd lz4 bz2 glib-2.0 pcre2-8 dbi)
    linked_again(package ${program})
endforeach()
