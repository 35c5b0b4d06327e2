weir_component(output weir_lists nlohmann_json::nlohmann_json lib::simdjson)
