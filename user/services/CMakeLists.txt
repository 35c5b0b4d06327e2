weir_component(services weir_analysis resolv)
