weir_fuzzer(socket weir_socket weir_output)
