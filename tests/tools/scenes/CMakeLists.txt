weir_component(scenes weir_attribution weir_config weir_sensor lib::pcap)
# The tests that use it are built without optimisation, and make millions of packets.
target_compile_options(weir_scenes PRIVATE -O2)
