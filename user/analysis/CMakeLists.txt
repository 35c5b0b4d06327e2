weir_component(analysis weir_model weir_config)
