# A program of its own, so that the sensor does not link librrd and all that it draws in.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir-report ${sources})
target_link_libraries(weir-report PRIVATE CLI11::CLI11 weir_history PkgConfig::rrd)
target_compile_definitions(weir-report PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
foreach(asset style.css weir.js)
    weir_embed(weir-report ${CMAKE_CURRENT_SOURCE_DIR}/assets/${asset} ${asset})
endforeach()
