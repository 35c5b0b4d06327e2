file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir ${sources})
target_compile_definitions(weir PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(weir PRIVATE
    CLI11::CLI11
    weir_analysis
    weir_attribution
    weir_config
    weir_history
    weir_incidents
    weir_output
    weir_source
    weir_sensor
    weir_ipc
    weir_tui
)
