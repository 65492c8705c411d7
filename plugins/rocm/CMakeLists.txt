find_path(HOIST_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
if(NOT HOIST_HIP_INCLUDE_DIR)
  hoist_skip("the rocm plugin" "no HIP headers (libamdhip64-dev)")
  return()
endif()

hoist_add_vendor(rocm HEADERS ${HOIST_HIP_INCLUDE_DIR} DEFINES __HIP_PLATFORM_AMD__
                 LINK hoist_accelerator CUDALIKE)

# Code objects are made for one card each, so the plugin carries source and compiles it there.
hoist_embed(hoist-rocm builtin_source ${HOIST_OWN_KERNELS} ../common/cudalike/occupy.cu)
