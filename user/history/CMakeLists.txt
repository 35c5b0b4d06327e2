weir_component(history weir_model SQLite::SQLite3)
