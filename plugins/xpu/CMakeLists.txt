find_path(HOIST_LEVEL_ZERO_INCLUDE level_zero/zes_api.h)
if(NOT HOIST_LEVEL_ZERO_INCLUDE)
  hoist_skip("the xpu plugin" "no Level Zero headers (libze-dev)")
  return()
endif()

hoist_add_vendor(xpu HEADERS ${HOIST_LEVEL_ZERO_INCLUDE} LINK hoist_accelerator)

include(${PROJECT_SOURCE_DIR}/cmake/spirv.cmake)
hoist_embed_spirv(hoist-xpu own_spirv own_kernels.cl ${HOIST_OWN_KERNELS})
