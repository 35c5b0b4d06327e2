weir_fuzzer(capture weir_probe)
