if(NOT TARGET hoist-rocm)
  return()
endif()

add_library(hip_runtime_double OBJECT double/runtime.cpp double/work.cpp)
add_library(hip_compiler_double OBJECT double/hiprtc.cpp)
foreach(part hip_runtime_double hip_compiler_double)
  target_include_directories(${part} PUBLIC ..)
  target_link_libraries(${part} PUBLIC rocm_headers hoist::plugin)
endforeach()

# HIP 5 has hiprtc inside the runtime. Later versions have it in a library beside that.
hoist_add_double(hip5 double/version5.cpp)
hoist_name_double(hip5 hip5 libamdhip64.so.5)
target_link_libraries(hip5-double PRIVATE cudalike_model hip_runtime_double hip_compiler_double)
hoist_add_double(hip6 double/version6.cpp)
hoist_name_double(hip6 hip6 libamdhip64.so.6)
target_link_libraries(hip6-double PRIVATE cudalike_model hip_runtime_double)
hoist_add_double(hiprtc double/hiprtc_alone.cpp)
hoist_name_double(hiprtc hip6 libhiprtc.so)
target_link_libraries(hiprtc-double PRIVATE hip_compiler_double)
add_dependencies(hip6-double hiprtc-double)

target_sources(hoist-driver-tests PRIVATE double_test.cpp plugin_test.cpp)
target_link_libraries(hoist-driver-tests PRIVATE rocm_headers)

# The plugin's own way to hiprtc and its own kernels, tried on the real library.
find_library(HOIST_HIP_LIBRARY amdhip64 HINTS ${HOIST_HIP_INCLUDE_DIR}/../lib)
if(HOIST_HIP_LIBRARY)
  set(plugins ${PROJECT_SOURCE_DIR}/plugins)
  add_library(hip_test_compiler STATIC ${plugins}/rocm/compiler.cpp
              ${plugins}/common/cudalike/image.cpp)
  target_link_libraries(hip_test_compiler PRIVATE rocm_headers hoist_plugin_common)
  hoist_embed(hip_test_compiler builtin_source ${HOIST_OWN_KERNELS}
              ${plugins}/common/cudalike/occupy.cu)
  target_sources(hoist-driver-tests PRIVATE real_library_test.cpp)
  target_link_libraries(hoist-driver-tests PRIVATE hip_test_compiler)
  target_compile_definitions(hoist-driver-tests PRIVATE HIP_LIBRARY_FILE="${HOIST_HIP_LIBRARY}")
else()
  hoist_skip("the tests against the real HIP runtime" "no libamdhip64")
endif()
