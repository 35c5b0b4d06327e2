if(NOT WEIR_FUZZ)
    return()
endif()

# weir_fuzzer(NAME DEPENDENCY...): the libFuzzer program fuzz-NAME, from this folder's fuzz.cpp.
function(weir_fuzzer name)
    add_executable(fuzz-${name} fuzz.cpp)
    target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endfunction()

weir_add_subdirectories()
