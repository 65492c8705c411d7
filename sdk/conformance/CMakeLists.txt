include(${PROJECT_SOURCE_DIR}/plugins/common/embed.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/spirv.cmake)

# The suite tests a plugin without libhoist. It borrows the parsers of quantities and the streams
# for blocking backends, so that both behave here as they do there, and the host's decoders as the
# reference for a device's.
hoist_sources(sources suite)
set(core ${PROJECT_SOURCE_DIR}/core)
add_library(hoist_conformance STATIC ${sources})
target_include_directories(hoist_conformance PUBLIC include PRIVATE ${core} ${core}/include)
target_link_libraries(hoist_conformance PUBLIC hoist::plugin PRIVATE hoist_shared_parts hoist_tensor fmt::fmt
                      ${CMAKE_DL_LIBS})

hoist_embed(hoist_conformance conform_ptx images/add.ptx)
hoist_embed(hoist_conformance conform_hip images/add.hip)
hoist_embed(hoist_conformance conform_opencl images/add.cl)
hoist_embed(hoist_conformance conform_wgsl images/add.wgsl)
hoist_embed_spirv(hoist_conformance conform_spirv images/add.cl)

hoist_sources(sources program)
add_executable(hoist-conform ${sources})
target_link_libraries(hoist-conform PRIVATE hoist_conformance nlohmann_json::nlohmann_json)
