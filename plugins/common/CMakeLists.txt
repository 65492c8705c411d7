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

# hoist_add_vendor(NAME HEADERS folders... [DEFINES macros...] LINK library [CUDALIKE]) makes the
# plugin of the current folder, and NAME_headers, with which a target can include the vendor's
# headers. CUDALIKE compiles that folder's backend into the plugin, against its driver.hpp.
function(hoist_add_vendor name)
  cmake_parse_arguments(PARSE_ARGV 1 given CUDALIKE LINK "HEADERS;DEFINES")
  add_library(${name}_headers INTERFACE)
  target_include_directories(${name}_headers SYSTEM INTERFACE ${given_HEADERS})
  target_compile_definitions(${name}_headers INTERFACE ${given_DEFINES})

  hoist_sources(sources .)
  hoist_add_plugin(${name} ${sources})
  target_link_libraries(hoist-${name} PRIVATE ${given_LINK} ${name}_headers)
  add_dependencies(plugins hoist-${name})
  if(given_CUDALIKE)
    hoist_sources(sources ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cudalike)
    target_sources(hoist-${name} PRIVATE ${sources})
    target_compile_definitions(hoist-${name} PRIVATE HOIST_VENDOR_HEADER="${name}/driver.hpp")
  endif()
endfunction()
