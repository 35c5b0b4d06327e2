add_executable(weir-screens main.cpp)
target_link_libraries(weir-screens PRIVATE weir_config weir_source weir_attribution weir_incidents weir_tui)
