weir_component(export weir_model PkgConfig::httplib)
target_compile_definitions(weir_export PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
