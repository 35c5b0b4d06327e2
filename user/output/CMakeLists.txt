weir_component(output weir_model nlohmann_json::nlohmann_json)
