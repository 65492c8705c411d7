include(embed.cmake)

# Lets a target include "common/...", and open vendor libraries.
add_library(hoist_plugin_common INTERFACE)
target_include_directories(hoist_plugin_common INTERFACE ..)
target_link_libraries(hoist_plugin_common INTERFACE hoist::plugin ${CMAKE_DL_LIBS})

hoist_sources(sources cudalike)
add_library(hoist_cudalike STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(hoist_cudalike PUBLIC hoist_plugin_common)
