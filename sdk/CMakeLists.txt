add_library(hoist_plugin INTERFACE)
add_library(hoist::plugin ALIAS hoist_plugin)
target_include_directories(hoist_plugin
  INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(hoist_plugin INTERFACE c_std_99 cxx_std_20)
target_link_libraries(hoist_plugin INTERFACE Threads::Threads)
add_subdirectory(conformance)

if(HOIST_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
