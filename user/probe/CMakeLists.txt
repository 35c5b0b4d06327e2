weir_component(probe weir_model weir_filters PkgConfig::bpf PkgConfig::pcap PkgConfig::mnl
               PkgConfig::cap ZLIB::ZLIB)
