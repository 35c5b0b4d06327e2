weir_bpf_skeleton(pump pump.bpf.c)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir-pump ${sources} ../sink.cpp)
target_link_libraries(weir-pump PRIVATE weir_common pump_skeleton lib::bpf)
