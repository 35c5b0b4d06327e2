file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(weir-traffic ${sources})
target_link_libraries(weir-traffic PRIVATE weir_common)

add_subdirectory(pump)
add_subdirectory(scenes)
