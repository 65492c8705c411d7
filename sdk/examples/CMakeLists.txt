add_subdirectory(gpt2)
add_subdirectory(opencl)
add_subdirectory(pipeline)
add_subdirectory(scaling)
