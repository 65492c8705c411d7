# The `hoist` command.
hoist_sources(sources hoist)
add_executable(hoist-cli ${sources})
set_target_properties(hoist-cli PROPERTIES OUTPUT_NAME hoist)
target_compile_definitions(hoist-cli PRIVATE HOIST_VERSION="${PROJECT_VERSION}")
# It runs once, and optimising CLI11 is slow.
set_source_files_properties(hoist/parser.cpp PROPERTIES COMPILE_OPTIONS -O0)
block()
  foreach(shell bash zsh fish)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS hoist/completion/hoist.${shell})
    file(READ hoist/completion/hoist.${shell} ${shell}_script)
  endforeach()
  configure_file(hoist/completion/scripts.hpp.in completion/scripts.hpp @ONLY)
endblock()
target_include_directories(hoist-cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(hoist-cli
  PRIVATE hoist::hoist CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB
          Threads::Threads)
add_dependencies(hoist-cli plugins hoist-conform)

# The child in which libhoist tries a plugin. It lives beside the plugins, and has the loader's own
# code in it.
add_executable(hoist-probe probe/main.cpp)
target_link_libraries(hoist-probe PRIVATE hoist_objects)
set_target_properties(hoist-probe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${HOIST_PLUGIN_OUTPUT_DIRECTORY})
add_dependencies(hoist hoist-probe)

# What tools/hardware-check measures with. Its bare copies hold a device as the backend suite does.
hoist_sources(sources link-bench)
add_executable(hoist-link-bench ${sources})
target_include_directories(hoist-link-bench PRIVATE ${PROJECT_SOURCE_DIR}/sdk)
target_link_libraries(hoist-link-bench PRIVATE hoist::hoist hoist_conformance ${CMAKE_DL_LIBS})
add_dependencies(hoist-link-bench plugins)
