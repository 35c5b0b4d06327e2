weir_unit_tests(services weir_scenes)
