find_path(HOIST_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
if(NOT HOIST_HIP_INCLUDE_DIR)
  hoist_skip("the rocm plugin" "no HIP headers (libamdhip64-dev)")
  return()
endif()

add_library(hip_headers INTERFACE)
target_include_directories(hip_headers SYSTEM INTERFACE ${HOIST_HIP_INCLUDE_DIR})
target_compile_definitions(hip_headers INTERFACE __HIP_PLATFORM_AMD__)

hoist_sources(sources .)
hoist_add_plugin(rocm ${sources})
target_link_libraries(hoist-rocm PRIVATE hoist_cudalike hip_headers)
add_dependencies(plugins hoist-rocm)

# Code objects are made for one card each, so the plugin carries source and compiles it there.
hoist_embed(hoist-rocm builtin_source ${HOIST_OWN_KERNELS} ../common/cudalike/occupy.cu)
