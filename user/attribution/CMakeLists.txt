weir_component(attribution weir_analysis weir_source owners_skeleton lib::nettle resolv)
