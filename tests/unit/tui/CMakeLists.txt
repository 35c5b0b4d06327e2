weir_unit_tests(tui weir_tui weir_source)
