weir_component(sensor weir_analysis weir_exporter weir_history weir_incidents weir_output weir_recorder weir_ipc
               nlohmann_json::nlohmann_json lib::cap lib::curl)
target_compile_definitions(weir_sensor PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
