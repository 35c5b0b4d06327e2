weir_fuzzer(history weir_history)
