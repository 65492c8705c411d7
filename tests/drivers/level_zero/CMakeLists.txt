if(NOT TARGET hoist-xpu)
  return()
endif()

hoist_sources(sources double)
hoist_add_double(level-zero ${sources})
target_link_libraries(level-zero-double PRIVATE xpu_headers hoist_plugin_common)

find_library(HOIST_LEVEL_ZERO_LOADER libze_loader.so.1)
find_program(HOIST_SPIRV_VAL spirv-val)
if(NOT (HOIST_LEVEL_ZERO_LOADER AND HOIST_SPIRV_VAL AND HOIST_SPIRV_CLANG AND HOIST_SPIRV_TRANSLATOR))
  hoist_skip("the xpu plugin's tests" "they need libze1, spirv-tools, clang-14 and llvm-spirv-14")
  return()
endif()

add_library(level_zero_images STATIC)
hoist_embed_spirv(level_zero_images local_memory_spirv local_memory.cl)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(hoist-driver-tests PRIVATE ${sources})
target_link_libraries(hoist-driver-tests PRIVATE xpu_headers level_zero_images)
set_source_files_properties(${sources} TARGET_DIRECTORY hoist-driver-tests PROPERTIES
  COMPILE_DEFINITIONS
  "LEVEL_ZERO_LOADER=\"${HOIST_LEVEL_ZERO_LOADER}\";SPIRV_VAL=\"${HOIST_SPIRV_VAL}\";BUILD_FOLDER=\"${PROJECT_BINARY_DIR}\"")
