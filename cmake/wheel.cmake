# What a wheel holds beside the Python files: the tree of install.cmake, without what is needed to
# build against it, and with the libraries that a machine may lack. Paths are inside the package.
if(NOT TARGET hoist-python)
  message(FATAL_ERROR "Building the Python package needs Python's headers and nanobind.\n"
                      "On Debian 12, install the headers with:\n  apt-get install python3-dev\n")
endif()

get_target_property(built_plugins plugins MANUALLY_ADDED_DEPENDENCIES)
set_target_properties(hoist-python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(hoist-cli hoist-conform PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(hoist-probe PROPERTIES INSTALL_RPATH $ORIGIN/..)
set_target_properties(hoist PROPERTIES INSTALL_RPATH $ORIGIN)
# A wheel cannot hold links, so each library is one file under the name that the loader asks for.
set_property(TARGET hoist PROPERTY VERSION)

install(TARGETS hoist-python DESTINATION . COMPONENT wheel)
install(TARGETS hoist-cli hoist-conform DESTINATION bin COMPONENT wheel)
install(TARGETS hoist LIBRARY DESTINATION lib COMPONENT wheel NAMELINK_SKIP)
install(TARGETS ${built_plugins} hoist-probe DESTINATION lib/hoist COMPONENT wheel)

install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES "$<TARGET_FILE:hoist>" RESOLVED_DEPENDENCIES_VAR libraries
       PRE_INCLUDE_REGEXES "^lib(fmt|hwloc|md|spdlog)\\." PRE_EXCLUDE_REGEXES ".*")
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(REAL_PATH ${library} file)
    file(INSTALL DESTINATION ${CMAKE_INSTALL_PREFIX}/lib TYPE FILE RENAME ${name} FILES ${file})
  endforeach()
]] COMPONENT wheel)

# The terms of what is bundled or compiled in, where the system keeps them as Debian does.
foreach(package libboost1.81-dev libcli11-dev libfmt-dev libhwloc-dev libmd-dev libspdlog-dev
                libtomlplusplus-dev nlohmann-json3-dev)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright terms)
    install(FILES ${terms} DESTINATION licenses RENAME ${package} COMPONENT wheel)
  endif()
endforeach()
file(GLOB terms ${NB_DIR}-*.dist-info/licenses/LICENSE)
if(terms)
  install(FILES ${terms} DESTINATION licenses RENAME nanobind COMPONENT wheel)
endif()
