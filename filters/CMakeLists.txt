weir_component(filters fmt::fmt PkgConfig::pcap)
