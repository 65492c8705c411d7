hoist_add_plugin(sim device.cpp entry.cpp hardware.cpp memory.cpp options.cpp stream.cpp)
target_include_directories(hoist-sim PRIVATE ..)
target_link_libraries(hoist-sim PRIVATE hoist_tensor)
add_dependencies(plugins hoist-sim)
