weir_component(config weir_filters weir_lists PkgConfig::curl)

# The built-in configuration is the shipped file, as a string literal.
set(builtin_file ${PROJECT_SOURCE_DIR}/examples/weir.conf)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${builtin_file})
file(READ ${builtin_file} builtin_text)
file(CONFIGURE OUTPUT builtin.conf.inc CONTENT "R\"conf(@builtin_text@)conf\"\n" @ONLY)
target_include_directories(weir_config PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
