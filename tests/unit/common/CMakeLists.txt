weir_unit_tests(common weir_common)
