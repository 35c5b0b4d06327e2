# weir_component(NAME DEPENDENCY...): the static library weir_NAME, from this folder's sources.
function(weir_component name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    if(sources)
        add_library(weir_${name} STATIC ${sources})
        target_link_libraries(weir_${name} PUBLIC ${ARGN})
    else()
        add_library(weir_${name} INTERFACE)
        target_link_libraries(weir_${name} INTERFACE ${ARGN})
    endif()
endfunction()

# weir_program(NAME DEPENDENCY...): the program NAME, from this folder's sources. They are compiled
# into NAME_objects, which Release.cmake links twice more.
function(weir_program name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(${name}_objects OBJECT ${sources})
    target_link_libraries(${name}_objects PUBLIC weir_version ${ARGN})
    add_executable(${name})
    target_link_libraries(${name} PRIVATE ${name}_objects)
endfunction()

# weir_embed(TARGET FILE NAME): lets the target include the file as a string literal, as NAME.inc.
function(weir_embed target file name)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# Adds each folder below this one that has a CMakeLists.txt.
function(weir_add_subdirectories)
    file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
    foreach(list IN LISTS lists)
        get_filename_component(folder ${list} DIRECTORY)
        add_subdirectory(${folder})
    endforeach()
endfunction()
