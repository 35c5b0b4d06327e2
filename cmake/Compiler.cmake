if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include_directories(${PROJECT_SOURCE_DIR})
# The packet code reads headers in place, as the kernel does, which also builds without aliasing.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-strict-aliasing)
# On arm64, char is unsigned and a * b + c is rounded once instead of twice. These make it compute
# what amd64 does, so that one history gives the same figures on both.
add_compile_options(-fsigned-char -ffp-contract=off)
# weir parses hostile packets, often as root, so it takes Debian's usual hardening.
add_compile_options(-fPIE -fstack-protector-strong $<$<CONFIG:Release>:-D_FORTIFY_SOURCE=2>)
add_link_options(LINKER:-z,relro,-z,now)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # g++ 12 raises these falsely, inside std::string, std::optional and std::vector.
    add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overread)
endif()
if(WEIR_WERROR)
    add_compile_options(-Werror)
endif()
if(WEIR_SANITIZE OR WEIR_FUZZ)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
    add_link_options(-fsanitize=address,undefined)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
        add_compile_options(-fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/sanitizer-ignorelist.txt)
    endif()
endif()
if(WEIR_TSAN)
    add_compile_options(-fsanitize=thread)
    add_link_options(-fsanitize=thread)
endif()
if(WEIR_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
