weir_unit_tests(config weir_config)
target_compile_definitions(test-config PRIVATE WEIR_CONF_MAN_PAGE="${PROJECT_BINARY_DIR}/weir.conf.5")
add_dependencies(test-config man)
