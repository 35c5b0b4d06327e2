weir_component(source weir_model weir_filters weir_skeleton usual_skeleton lib::bpf lib::pcap lib::nl
               lib::cap lib::archive lib::zlib)
