weir_fuzzer(packet weir_probe weir_config)
