weir_fuzzer(tls weir_attribution)
