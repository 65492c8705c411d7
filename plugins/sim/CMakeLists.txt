hoist_add_plugin(sim device.cpp entry.cpp hardware.cpp memory.cpp options.cpp stream.cpp)
target_link_libraries(hoist-sim PRIVATE hoist_on_host)
add_dependencies(plugins hoist-sim)
