# Every plugin that this machine can build.
add_custom_target(plugins)

add_subdirectory(common)
add_subdirectory(on_host)
add_subdirectory(cpu)
add_subdirectory(sim)
add_subdirectory(cuda)
add_subdirectory(rocm)
add_subdirectory(xpu)
add_subdirectory(opencl)
add_subdirectory(webgpu)
