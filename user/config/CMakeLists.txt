weir_component(config weir_common weir_filters)
