weir_component(config weir_filters weir_lists lib::curl lib::simdjson)
weir_embed(weir_config ${PROJECT_SOURCE_DIR}/examples/weir.conf builtin.conf)
