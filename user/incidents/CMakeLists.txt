weir_component(incidents weir_detect)
