include(GNUInstallDirs)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(TARGET bvpfs POST_BUILD
  COMMAND bvpfs generate ${generated}
  COMMAND gzip -9nkf ${generated}/bvpfs.1
  BYPRODUCTS ${generated}/bvpfs.1 ${generated}/bvpfs.1.gz ${generated}/bvpfs.bash ${generated}/_bvpfs
  VERBATIM)

install(TARGETS bvpfs)
install(FILES ${generated}/bvpfs.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/bvpfs.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME bvpfs)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
  DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/systemd/examples DESTINATION ${CMAKE_INSTALL_DOCDIR})

configure_file(packaging/install_for_prefix.cmake.in install_for_prefix.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_for_prefix.cmake)
