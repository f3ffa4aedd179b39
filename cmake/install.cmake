# The components `library`, for find_package, and `command`. The packages have some of their own.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(layers proto api gibbs meta learn store core)
foreach(layer IN LISTS layers)
  set_target_properties(priorstream_${layer} PROPERTIES EXPORT_NAME internal_${layer})
endforeach()
list(TRANSFORM layers PREPEND priorstream_)
set_target_properties(priorstream_embed PROPERTIES EXPORT_NAME priorstream)
set_target_properties(priorstream_client PROPERTIES EXPORT_NAME client)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/priorstream)
install(TARGETS priorstream_embed priorstream_client priorstream_c ${layers}
        EXPORT priorstream-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT priorstream-targets NAMESPACE priorstream:: DESTINATION ${config_dir})
install(DIRECTORY include/priorstream TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/priorstream/v1
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/priorstream FILES_MATCHING PATTERN *.h)
# A program that asks for an earlier release works with this one.
write_basic_package_version_file(priorstream-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/priorstream-config.cmake ${PROJECT_BINARY_DIR}/priorstream-config-version.cmake
        DESTINATION ${config_dir})
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
           OUTPUT_VARIABLE include_from_pc)
configure_file(cmake/priorstream.pc.in priorstream.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/priorstream.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT PRIORSTREAM_BUILD_CLI)
  return()
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME command)
install(TARGETS priorstream)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY proto/priorstream DESTINATION ${CMAKE_INSTALL_DATADIR}/priorstream/proto)
install(FILES cmake/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/priorstream)

if(PRIORSTREAM_PYTHON)
  set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
  install(FILES cmake/alerts.yml DESTINATION priorstream ${in_wheel})
  install(TARGETS priorstream_python DESTINATION priorstream ${in_wheel})
  install(TARGETS priorstream DESTINATION priorstream/bin ${in_wheel})
  install(DIRECTORY proto/priorstream/ DESTINATION priorstream ${in_wheel})
endif()

# Of `library`, the Debian package has only what C needs.
set(in_c COMPONENT c EXCLUDE_FROM_ALL)
install(TARGETS priorstream_c LIBRARY ${in_c})
install(FILES include/priorstream/c.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/priorstream ${in_c})
install(FILES ${PROJECT_BINARY_DIR}/priorstream.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${in_c})

# These have fixed paths, so only the package installs them.
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/priorstream DESTINATION lib OPTIONAL COMPONENT service EXCLUDE_FROM_ALL)
install(FILES cmake/priorstream.service DESTINATION /lib/systemd/system COMPONENT service EXCLUDE_FROM_ALL)
install(FILES cmake/priorstream.toml DESTINATION /etc/priorstream COMPONENT service EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_COMPONENTS_ALL command service c)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The priorstream project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "engine that learns a prior from a stream of small tasks")
set(CPACK_PACKAGE_DESCRIPTION
    "The priorstream command, which serves models and replays logs, its\nsystemd unit, and the engine as a C library.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA cmake/debian/*)
include(CPack)
