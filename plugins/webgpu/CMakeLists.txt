set(HOIST_WEBGPU_ROOT "" CACHE PATH "A prefix that holds wgpu-native 27 and its webgpu.h")

find_path(wgpu_include wgpu.h HINTS ${HOIST_WEBGPU_ROOT} PATH_SUFFIXES include include/webgpu
          NO_CACHE)
find_path(vulkan_include vulkan/vulkan_core.h NO_CACHE)
if(wgpu_include AND EXISTS ${wgpu_include}/webgpu.h)
  # The headers state no version. The first name came with 27, and the second went after it.
  file(STRINGS ${wgpu_include}/wgpu.h new_enough REGEX dx12PresentationSystem)
  file(STRINGS ${wgpu_include}/webgpu.h old_enough REGEX WGPUProgrammableStageDescriptor)
endif()
if(NOT (new_enough AND old_enough AND vulkan_include))
  hoist_skip("the webgpu plugin"
             "no headers of wgpu-native 27 (HOIST_WEBGPU_ROOT) or of Vulkan (libvulkan-dev)")
  return()
endif()

hoist_add_vendor(webgpu HEADERS ${wgpu_include} ${vulkan_include} LINK hoist_plugin_common)
hoist_embed(hoist-webgpu builtin_wgsl convert_math.wgsl builtin.wgsl)

# The plugin looks beside itself first, so the build tree runs without a library path.
find_library(wgpu_library wgpu_native HINTS ${HOIST_WEBGPU_ROOT} PATH_SUFFIXES lib NO_CACHE)
if(wgpu_library)
  file(MAKE_DIRECTORY ${HOIST_PLUGIN_OUTPUT_DIRECTORY})
  file(CREATE_LINK ${wgpu_library} ${HOIST_PLUGIN_OUTPUT_DIRECTORY}/libwgpu_native.so SYMBOLIC)
  set_target_properties(hoist-webgpu PROPERTIES WGPU_LIBRARY ${wgpu_library})
endif()
