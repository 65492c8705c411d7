find_path(HOIST_LEVEL_ZERO_INCLUDE level_zero/zes_api.h)
if(NOT HOIST_LEVEL_ZERO_INCLUDE)
  hoist_skip("the xpu plugin" "no Level Zero headers (libze-dev)")
  return()
endif()

add_library(level_zero_headers INTERFACE)
target_include_directories(level_zero_headers SYSTEM INTERFACE ${HOIST_LEVEL_ZERO_INCLUDE})

hoist_sources(sources .)
hoist_add_plugin(xpu ${sources})
target_link_libraries(hoist-xpu PRIVATE hoist_accelerator level_zero_headers)
add_dependencies(plugins hoist-xpu)

include(${PROJECT_SOURCE_DIR}/cmake/spirv.cmake)
hoist_embed_spirv(hoist-xpu own_spirv own_kernels.cl ${HOIST_OWN_KERNELS})
