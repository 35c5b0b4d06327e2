weir_unit_tests(web weir_history)
target_sources(test-web PRIVATE ${PROJECT_SOURCE_DIR}/user/web/log.cpp
               ${PROJECT_SOURCE_DIR}/user/web/pages/html.cpp
               ${PROJECT_SOURCE_DIR}/user/web/pages/links.cpp)
