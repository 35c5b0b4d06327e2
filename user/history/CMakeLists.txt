weir_component(history weir_output SQLite::SQLite3 ZLIB::ZLIB)
