weir_program(weir CLI11::CLI11 weir_analysis weir_attribution weir_config weir_history
             weir_incidents weir_output weir_source weir_sensor weir_ipc weir_tui)
