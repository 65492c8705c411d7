include(embed.cmake)

# Lets a target include "common/...", and open vendor libraries.
add_library(hoist_plugin_common INTERFACE)
target_include_directories(hoist_plugin_common INTERFACE ..)
target_link_libraries(hoist_plugin_common INTERFACE hoist::plugin ${CMAKE_DL_LIBS})

add_library(hoist_accelerator STATIC EXCLUDE_FROM_ALL kernels.cpp rows.cpp)
target_link_libraries(hoist_accelerator PUBLIC hoist_plugin_common)

# The source of the plugins' own kernels, in the order in which it is joined.
set(kernels convert_math.h decode_math.h kernels.h)
list(TRANSFORM kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(HOIST_OWN_KERNELS ${kernels} CACHE INTERNAL "")

hoist_sources(sources cudalike)
add_library(hoist_cudalike STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(hoist_cudalike PUBLIC hoist_accelerator)
