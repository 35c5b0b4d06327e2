weir_component(recorder weir_model weir_source)
