weir_fuzzer(config weir_config)
