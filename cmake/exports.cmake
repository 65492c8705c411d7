# Gives a shared library its soname, and has it export the public API alone, with versions.
function(hoist_export_api target)
  set(exports ${PROJECT_BINARY_DIR}/exports.map)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map.in ${exports} @ONLY)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
endfunction()
