weir_unit_tests(source weir_source)
