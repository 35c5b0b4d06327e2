weir_unit_tests(sensor weir_sensor lib::pcap)
