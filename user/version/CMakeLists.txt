# Every build asks git for the commit. The answer is in a library of its own, so a new commit
# compiles one line and links the two programs again.
set(source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(weir_commit BYPRODUCTS ${source} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND ${CMAKE_COMMAND} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${source}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/WriteVersion.cmake)
add_library(weir_version STATIC ${source})
add_dependencies(weir_version weir_commit)
