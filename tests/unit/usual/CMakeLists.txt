weir_unit_tests(usual weir_scenes)
