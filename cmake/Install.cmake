# What `cmake --install` copies, as the components `program` and `library`. Nothing installed knows its prefix.

# The program finds its parts beside its real path.
set(private ${CMAKE_INSTALL_LIBDIR}/neap)
get_property(parts GLOBAL PROPERTY NEAP_PARTS)
set_target_properties(neap ${parts} PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS neap ${parts} COMPONENT program RUNTIME DESTINATION ${private} LIBRARY DESTINATION ${private})
file(RELATIVE_PATH program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/neap/neap)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/staged)
file(CREATE_LINK ${program} ${PROJECT_BINARY_DIR}/staged/neap SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/staged/neap TYPE BIN COMPONENT program)

# install_printed(FLAG PATH) installs what `neap help FLAG` prints.
function(install_printed flag path)
  install(CODE "
    get_filename_component(path \"${path}\" ABSOLUTE BASE_DIR \"\${CMAKE_INSTALL_PREFIX}/\")
    message(STATUS \"Installing: \$ENV{DESTDIR}\${path}\")
    execute_process(COMMAND \"$<TARGET_FILE:neap>\" help ${flag} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
    file(WRITE \"\$ENV{DESTDIR}\${path}\" \"\${text}\")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${path}\")" COMPONENT program)
endfunction()
install_printed(--man ${CMAKE_INSTALL_MANDIR}/man1/neap.1)
install_printed(--completion ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/neap)

install(DIRECTORY docs notebooks examples TYPE DOC COMPONENT program)
install(FILES README.md LICENSE TYPE DOC COMPONENT program)
install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT program)
# HDF5 is linked in, and its licence asks for its notice to go along.
install(FILES /usr/share/doc/libhdf5-dev/copyright TYPE DOC RENAME copyright.hdf5 COMPONENT program OPTIONAL)

get_property(public GLOBAL PROPERTY NEAP_PUBLIC_MODULES)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Neap)
install(TARGETS ${public} EXPORT Neap COMPONENT library INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT Neap NAMESPACE Neap:: FILE NeapTargets.cmake DESTINATION ${package} COMPONENT library)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/neap TYPE INCLUDE COMPONENT library)
include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/NeapConfig.cmake.in staged/NeapConfig.cmake INSTALL_DESTINATION ${package}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(staged/NeapConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/staged/NeapConfig.cmake ${PROJECT_BINARY_DIR}/staged/NeapConfigVersion.cmake
        DESTINATION ${package} COMPONENT library)
