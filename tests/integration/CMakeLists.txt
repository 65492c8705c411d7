add_library(chameleon MODULE chameleon.c)
target_link_libraries(chameleon PRIVATE hoist::plugin ${CMAKE_DL_LIBS})
target_compile_definitions(chameleon PRIVATE SIM_FILE="$<TARGET_FILE:hoist-sim>")
set_target_properties(chameleon PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/doubles)

add_executable(hoist-read-patched read_patched.cpp)
target_link_libraries(hoist-read-patched PRIVATE hoist::hoist)

add_executable(hoist-observe observe.cpp)
target_link_libraries(hoist-observe PRIVATE hoist::hoist)

add_dependencies(hoist-unit-tests chameleon hoist-observe hoist-read-patched)
