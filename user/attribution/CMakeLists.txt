weir_component(attribution weir_analysis weir_probe owners_skeleton PkgConfig::conntrack resolv)
