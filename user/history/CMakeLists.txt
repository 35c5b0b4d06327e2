weir_component(history weir_output lib::sqlite lib::zlib)
