weir_fuzzer(trace weir_detect weir_config)
