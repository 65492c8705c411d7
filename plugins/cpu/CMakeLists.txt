hoist_add_plugin(cpu device.cpp entry.cpp machine.cpp stream.cpp)
target_link_libraries(hoist-cpu PRIVATE hoist_on_host)
add_dependencies(plugins hoist-cpu)
