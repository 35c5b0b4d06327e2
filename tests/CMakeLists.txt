find_package(Catch2 REQUIRED)

if(Catch2_VERSION VERSION_LESS 3)
    add_library(weir_catch STATIC unit/main.cpp)
    target_compile_options(weir_catch PRIVATE -O0) # Half the build time of the largest file.
    target_link_libraries(weir_catch PUBLIC Catch2::Catch2)
else()
    add_library(weir_catch INTERFACE)
    target_link_libraries(weir_catch INTERFACE Catch2::Catch2WithMain)
endif()

# weir_unit_tests(NAME DEPENDENCY...): the Catch2 program test-NAME, from this folder's sources.
function(weir_unit_tests name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(test-${name} ${sources})
    target_link_libraries(test-${name} PRIVATE weir_catch ${ARGN})
    target_compile_definitions(test-${name} PRIVATE WEIR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_compile_options(test-${name} PRIVATE -O0)
    add_test(NAME ${name} COMMAND test-${name})
endfunction()

weir_add_subdirectories()
