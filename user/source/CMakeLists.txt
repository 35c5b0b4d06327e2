weir_component(source weir_model weir_filters weir_skeleton usual_skeleton PkgConfig::bpf PkgConfig::pcap PkgConfig::mnl
               PkgConfig::cap PkgConfig::archive ZLIB::ZLIB)
