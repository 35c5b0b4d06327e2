weir_component(capture weir_model weir_probe)
