weir_component(model weir_common)
