# hoist_add_plugin(NAME SOURCES...) makes the target hoist-NAME, which builds libhoist-NAME.so with
# one exported symbol.
function(hoist_add_plugin name)
  set(target hoist-${name})
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE hoist::plugin)
  # Hidden visibility alone still exports the standard library's unique symbols.
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports})
  if(HOIST_PLUGIN_OUTPUT_DIRECTORY)
    set_target_properties(${target} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${HOIST_PLUGIN_OUTPUT_DIRECTORY})
  endif()
endfunction()
