# The `hoist` command.
hoist_sources(sources hoist)
add_executable(hoist-cli ${sources})
set_target_properties(hoist-cli PROPERTIES OUTPUT_NAME hoist)
set_source_files_properties(hoist/arguments.cpp PROPERTIES
  COMPILE_DEFINITIONS HOIST_VERSION="${PROJECT_VERSION}"
  # It runs once, and optimising CLI11 is slow.
  COMPILE_OPTIONS -O0)
target_link_libraries(hoist-cli
  PRIVATE hoist::hoist CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_dependencies(hoist-cli plugins)
