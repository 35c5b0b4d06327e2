weir_component(who weir_analysis lib::maxminddb)
