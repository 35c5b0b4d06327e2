weir_fuzzer(capture weir_source)
