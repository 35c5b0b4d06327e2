weir_fuzzer(filters weir_filters)

set(shared ${PROJECT_SOURCE_DIR}/tests/unit/filters)
target_sources(fuzz-filters PRIVATE ${shared}/generate_frames.cpp ${shared}/generate_rules.cpp
                                    ${shared}/oracle.cpp)
