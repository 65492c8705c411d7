# What `cmake --install` and CPack deliver. Every path in it is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(plugin_folder ${CMAKE_INSTALL_LIBDIR}/hoist)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hoist)
set(generated ${PROJECT_BINARY_DIR}/package)

# Sets `variable` to the way from one installed folder to another.
function(hoist_way variable from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH way ${from} ${to})
  string(REGEX REPLACE "/$" "" way "${way}")
  set(${variable} ${way} PARENT_SCOPE)
endfunction()

# ---- Programs, the library and the plugins

hoist_way(bin_to_lib ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
set_target_properties(hoist-cli PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS hoist-cli hoist-conform)
install(FILES tools/hoist/completion/hoist.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME hoist)
install(FILES tools/hoist/completion/hoist.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh looks for a package's completions in a folder of its own.
foreach(folder site-functions vendor-completions)
  install(FILES tools/hoist/completion/hoist.zsh
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder} RENAME _hoist)
endforeach()

set_target_properties(hoist_plugin PROPERTIES EXPORT_NAME plugin)
install(TARGETS hoist hoist_plugin EXPORT hoist INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

# Whatever the target `plugins` builds; the plugins of the tests are not among it.
get_target_property(built_plugins plugins MANUALLY_ADDED_DEPENDENCIES)
install(TARGETS ${built_plugins} hoist-probe DESTINATION ${plugin_folder})

# ---- What applications and backends are built with

install(DIRECTORY core/include/ sdk/include/ TYPE INCLUDE)
install(DIRECTORY sdk/template DESTINATION ${CMAKE_INSTALL_DATADIR}/hoist)
install(DIRECTORY sdk/examples/opencl DESTINATION ${CMAKE_INSTALL_DATADIR}/hoist/examples)
install(DIRECTORY config DESTINATION ${CMAKE_INSTALL_DATADIR}/hoist)
install(DIRECTORY docs/ TYPE DOC)
install(FILES LICENSE TYPE DOC)

configure_package_config_file(sdk/cmake/hoist-config.cmake.in ${generated}/hoist-config.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS plugin_folder NO_SET_AND_CHECK_MACRO)
# A project is compiled against what it finds, and its source suits every later minor version.
write_basic_package_version_file(${generated}/hoist-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(EXPORT hoist NAMESPACE hoist:: FILE hoist-targets.cmake DESTINATION ${package_folder})
install(FILES ${generated}/hoist-config.cmake ${generated}/hoist-config-version.cmake
              sdk/cmake/hoist-plugin.cmake sdk/cmake/plugin.map
        DESTINATION ${package_folder})

hoist_way(pc_to_include ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_INCLUDEDIR})
configure_file(sdk/cmake/hoist.pc.in ${generated}/hoist.pc @ONLY)
install(FILES ${generated}/hoist.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# ---- The MPI component, which is a Debian package of its own so that Hoist's needs no MPI

if(TARGET hoist-mpi)
  install(TARGETS hoist-mpi EXPORT hoist-mpi COMPONENT mpi
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY mpi/include/ TYPE INCLUDE COMPONENT mpi)
  install(EXPORT hoist-mpi NAMESPACE hoist:: FILE hoist-mpi-targets.cmake
          DESTINATION ${package_folder} COMPONENT mpi)
endif()

# ---- Packages

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The Hoist authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs models that are larger than the device")
set(CPACK_PACKAGE_DESCRIPTION
    "Hoist finds the devices, owns their memory and streams, and moves weights.
This package holds the library, its plugins, the hoist command and the SDK.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME hoist-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Drivers are opened at run time, so this finds none of them, and the package needs none.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME hoist)
if(TARGET hoist-mpi)
  list(APPEND CPACK_COMPONENTS_ALL mpi)
  set(CPACK_DEBIAN_MPI_DESCRIPTION "This package holds the component for jobs under mpirun.")
  set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "hoist (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endif()
include(CPack)
