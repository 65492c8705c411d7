hoist_add_plugin(cpu device.cpp entry.cpp machine.cpp stream.cpp)
target_include_directories(hoist-cpu PRIVATE ..)
add_dependencies(plugins hoist-cpu)
