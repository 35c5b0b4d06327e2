weir_unit_tests(config weir_config)
