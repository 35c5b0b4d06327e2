# What `cmake --install` puts where. The package and the archive start from these files.

install(TARGETS weir weir-report)

# install_matching(DESTINATION PATTERN...)
function(install_matching destination)
    file(GLOB files CONFIGURE_DEPENDS ${ARGN})
    install(FILES ${files} DESTINATION ${destination})
endfunction()

install_matching(${CMAKE_INSTALL_DATADIR}/weir examples/*.conf packaging/*.json packaging/*.yml)
install_matching(${CMAKE_INSTALL_DOCDIR} README.md CHANGELOG.md CONTRIBUTING.md)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The manual links to these, by their places in the source.
install_matching(${CMAKE_INSTALL_DOCDIR} LICENSE)
install_matching(${CMAKE_INSTALL_DOCDIR}/examples examples/*.conf)
install_matching(${CMAKE_INSTALL_DOCDIR}/packaging packaging/*.json packaging/*.yml)
install(FILES packaging/weir.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME weir)
install(FILES packaging/weir.sysusers DESTINATION lib/sysusers.d RENAME weir.conf)

# man_page(NAME SECTION MARKDOWN SUMMARY): builds a man page from a page of the reference.
function(man_page name section markdown summary)
    set(page ${PROJECT_BINARY_DIR}/${name}.${section})
    set(converter ${PROJECT_SOURCE_DIR}/packaging/manpage)
    set(source ${PROJECT_SOURCE_DIR}/docs/reference/${markdown})
    add_custom_command(OUTPUT ${page} ${page}.gz DEPENDS ${converter} ${source} VERBATIM
        COMMAND ${converter} ${source} ${page} ${summary} ${PROJECT_VERSION}
        COMMAND gzip -9nkf ${page})
    install(FILES ${page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

find_program(LOWDOWN lowdown REQUIRED)
man_page(weir 8 commands.md "count network traffic in the kernel, and name scanners and floods")
man_page(weir.conf 5 configuration.md "what weir counts, and when it raises an alarm")
add_custom_target(man DEPENDS ${PROJECT_BINARY_DIR}/weir.8 ${PROJECT_BINARY_DIR}/weir.conf.5)
add_dependencies(weir man)

# The units name the program by its path, which is known only when installing.
file(GLOB units CONFIGURE_DEPENDS packaging/*.service packaging/*.timer packaging/*.path)
foreach(unit IN LISTS units)
    get_filename_component(name ${unit} NAME)
    install(CODE "
        file(READ \"${unit}\" text)
        string(REPLACE /usr/bin/weir \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_BINDIR}/weir\" text \"\${text}\")
        file(WRITE \"${PROJECT_BINARY_DIR}/units/${name}\" \"\${text}\")")
    install(FILES ${PROJECT_BINARY_DIR}/units/${name} DESTINATION lib/systemd/system)
endforeach()
