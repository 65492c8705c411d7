# For each release, a plugin and a host made from its own copies of the two C headers, which they
# find beside themselves. tests/integration/test_compatibility.py runs them on today's library.
file(GLOB releases RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS [0-9]*)
foreach(release IN LISTS releases)
  set(folder ${PROJECT_BINARY_DIR}/lib/frozen/${release})

  add_library(frozen-plugin-${release} MODULE ${release}/plugin.c)
  set_target_properties(frozen-plugin-${release} PROPERTIES
    OUTPUT_NAME hoist-frozen LIBRARY_OUTPUT_DIRECTORY ${folder})

  add_executable(frozen-host-${release} ${release}/host.c)
  target_link_libraries(frozen-host-${release} PRIVATE hoist::hoist)
  set_target_properties(frozen-host-${release} PROPERTIES
    OUTPUT_NAME host RUNTIME_OUTPUT_DIRECTORY ${folder})
endforeach()
