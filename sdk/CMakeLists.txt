add_library(hoist_plugin INTERFACE)
add_library(hoist::plugin ALIAS hoist_plugin)
target_include_directories(hoist_plugin INTERFACE include)
target_link_libraries(hoist_plugin INTERFACE Threads::Threads)
add_subdirectory(conformance)

if(HOIST_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
