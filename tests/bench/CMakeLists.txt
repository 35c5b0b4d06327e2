find_program(CLANG clang REQUIRED)
add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/baselines.bpf.o
    COMMAND ${CLANG} -target bpf -O2 -g -Wall -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/baselines.bpf.c -o ${PROJECT_BINARY_DIR}/baselines.bpf.o
    DEPENDS baselines.bpf.c)

add_executable(bench-libpcap interpreter.cpp)
target_link_libraries(bench-libpcap PRIVATE lib::pcap lib::fmt)

add_custom_target(weir-bench ALL DEPENDS ${PROJECT_BINARY_DIR}/baselines.bpf.o)
add_dependencies(weir-bench bench-libpcap weir-pump weir-traffic)
