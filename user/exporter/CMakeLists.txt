weir_component(exporter weir_lists lib::microhttpd lib::zlib)
target_compile_definitions(weir_exporter PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
