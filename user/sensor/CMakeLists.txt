weir_component(sensor weir_analysis weir_capture weir_export weir_history weir_output weir_socket
               nlohmann_json::nlohmann_json PkgConfig::cap PkgConfig::systemd)
