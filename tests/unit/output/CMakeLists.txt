weir_unit_tests(output weir_output)
