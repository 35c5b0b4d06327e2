add_library(weir_standalone OBJECT name_services.cpp)
