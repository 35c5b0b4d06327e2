# Writes the definition of version_line to OUTPUT, unless it is there already.
if(EXISTS ${CMAKE_CURRENT_LIST_DIR}/../../.git)
    execute_process(COMMAND git describe --always --dirty --exclude=* OUTPUT_VARIABLE commit
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit)
    set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "user/version/version.hpp"
const char* const weir::version_line = "weir ${VERSION} (commit ${commit})";
]])
