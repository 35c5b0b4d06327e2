weir_component(ipc weir_detect)
