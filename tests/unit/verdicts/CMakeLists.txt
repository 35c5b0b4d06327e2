weir_unit_tests(verdicts weir_scenes)
