# Compiles config/defaults.toml into the library, so that no file is needed at run time.
block()
  set(source ${PROJECT_SOURCE_DIR}/config/defaults.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} defaults)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/defaults.cpp.in config/defaults.cpp @ONLY)
  target_sources(hoist_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/config/defaults.cpp)
endblock()
