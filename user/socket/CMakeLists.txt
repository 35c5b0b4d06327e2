weir_component(socket weir_model weir_analysis)
