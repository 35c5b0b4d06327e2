find_program(WEIR_CLANG NAMES clang REQUIRED)
# Ubuntu's /usr/sbin/bpftool is a script that fails unless the running kernel's own tools are
# installed. Any kernel's bpftool can make a skeleton.
file(GLOB kernel_tools /usr/lib/linux-tools/*)
find_program(WEIR_BPFTOOL NAMES bpftool HINTS ${kernel_tools} PATHS /usr/sbin /sbin REQUIRED)

# The programs are built for the machine that the rest is built for, and may rely on its memory order.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(WEIR_BPF_ARCH -D__TARGET_ARCH_x86 CACHE INTERNAL "")
endif()

# weir_bpf_skeleton(NAME SOURCE [FLAG...]): a target NAME_skeleton that gives its users "NAME.skel.h".
function(weir_bpf_skeleton name source)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
    list(TRANSFORM bpf_INCLUDE_DIRS PREPEND -idirafter OUTPUT_VARIABLE libbpf_includes)
    add_custom_command(
        OUTPUT ${stem}.skel.h
        BYPRODUCTS ${stem}.bpf.o ${stem}.o
        COMMAND ${WEIR_CLANG} -target bpf -mcpu=v3 -O2 -g -fno-strict-aliasing ${WEIR_BPF_ARCH} ${ARGN}
                -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${WEIR_WERROR}>:-Werror>
                -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
                --sysroot=${CMAKE_SYSROOT}/
                -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} ${libbpf_includes}
                -MD -MF ${stem}.d -MT ${stem}.skel.h
                -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${stem}.bpf.o
        # Linking drops the DWARF and keeps the BTF.
        COMMAND ${WEIR_BPFTOOL} gen object ${stem}.o ${stem}.bpf.o
        COMMAND ${WEIR_BPFTOOL} gen skeleton ${stem}.o name ${name}_bpf > ${stem}.skel.h
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
        DEPENDS ${source}
        DEPFILE ${stem}.d
        COMMAND_EXPAND_LISTS)
    add_custom_target(${name}_skeleton_header DEPENDS ${stem}.skel.h)
    add_library(${name}_skeleton INTERFACE)
    add_dependencies(${name}_skeleton ${name}_skeleton_header)
    target_include_directories(${name}_skeleton SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

weir_bpf_skeleton(weir weir.bpf.c)
weir_bpf_skeleton(usual weir.bpf.c -DHAS_USUAL_FEATURES) # See USUAL_FEATURES in state.h.
weir_bpf_skeleton(owners owners.bpf.c)
