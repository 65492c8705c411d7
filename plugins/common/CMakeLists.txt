include(embed.cmake)

# Lets a target include "common/...", and open vendor libraries.
add_library(hoist_plugin_common INTERFACE)
target_include_directories(hoist_plugin_common INTERFACE ..)
target_link_libraries(hoist_plugin_common INTERFACE hoist::plugin ${CMAKE_DL_LIBS})
