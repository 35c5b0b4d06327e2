weir_fuzzer(dns weir_attribution)
