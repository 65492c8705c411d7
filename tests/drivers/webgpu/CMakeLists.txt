if(NOT TARGET hoist-webgpu)
  return()
endif()

get_target_property(wgpu_library hoist-webgpu WGPU_LIBRARY)
find_file(lavapipe NAMES lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json lvp_icd.json
          PATH_SUFFIXES share/vulkan/icd.d NO_CACHE)
if(NOT (wgpu_library AND lavapipe))
  hoist_skip("the webgpu plugin's tests" "they need libwgpu_native.so and mesa-vulkan-drivers")
  return()
endif()

# What the relay does not define is found in the library that it depends on.
add_library(wgpu-relay MODULE relay.cpp)
target_link_options(wgpu-relay PRIVATE LINKER:--no-as-needed)
target_link_libraries(wgpu-relay PRIVATE webgpu_headers ${wgpu_library} ${CMAKE_DL_LIBS})
target_compile_definitions(wgpu-relay PRIVATE WGPU_LIBRARY="${wgpu_library}")
set_target_properties(wgpu-relay PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/doubles)

target_sources(hoist-driver-tests PRIVATE plugin_test.cpp)
add_dependencies(hoist-driver-tests wgpu-relay)
set_property(SOURCE plugin_test.cpp TARGET_DIRECTORY hoist-driver-tests PROPERTY COMPILE_DEFINITIONS
  LAVAPIPE="${lavapipe}"
  SUPPRESSIONS_FILE="${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp"
  WGPU_RELAY_FILE="$<TARGET_FILE:wgpu-relay>")
