# Strict doubles of the vendors' drivers, and the tests of every backend.

hoist_sources(sources engine)
add_library(driver_engine STATIC ${sources})
target_include_directories(driver_engine PUBLIC .)
target_link_libraries(driver_engine PUBLIC Threads::Threads hoist_plugin_common)

# Linking this gives a test the doubles' paths as macros, and builds the doubles first.
add_library(driver_doubles INTERFACE)
target_link_libraries(driver_doubles INTERFACE ${CMAKE_DL_LIBS})

# hoist_add_double(NAME SOURCES...) makes the target NAME-double, whose path is the macro
# NAME_DOUBLE_FILE in capitals. It exports what its sources declare with default visibility.
function(hoist_add_double name)
  set(target ${name}-double)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/engine/exports.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,driver_engine>)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined
                                        LINKER:-Bsymbolic LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/doubles LINK_DEPENDS ${exports})
  string(MAKE_C_IDENTIFIER ${target}_FILE macro)
  string(TOUPPER ${macro} macro)
  target_compile_definitions(driver_doubles INTERFACE ${macro}="$<TARGET_FILE:${target}>")
  add_dependencies(driver_doubles ${target})
endfunction()

# Each vendor's folder adds its own tests with target_sources.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
hoist_add_test(hoist-driver-tests ${sources})
target_link_libraries(hoist-driver-tests PRIVATE driver_doubles driver_engine hoist_conformance)
target_link_libraries(hoist-driver-tests PRIVATE hoist::hoist)
target_compile_definitions(hoist-driver-tests PRIVATE
  PLUGIN_FOLDER="${HOIST_PLUGIN_OUTPUT_DIRECTORY}"
  CONFORM_PROGRAM="$<TARGET_FILE:hoist-conform>"
  FAULTY_PLUGIN_FILE="$<TARGET_FILE:hoist-faulty>")
# Tests of one plugin borrow the suite's way of holding a device.
target_include_directories(hoist-driver-tests PRIVATE ${PROJECT_SOURCE_DIR}/sdk/conformance)
add_dependencies(hoist-driver-tests hoist-conform hoist-faulty)

hoist_add_plugin(faulty faulty/entry.cpp)
target_link_libraries(hoist-faulty PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(hoist-faulty PRIVATE SIM_PLUGIN_FILE="$<TARGET_FILE:hoist-sim>")
set_target_properties(hoist-faulty PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/doubles)

foreach(vendor cudalike cuda hip level_zero opencl webgpu)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${vendor}/CMakeLists.txt)
    add_subdirectory(${vendor})
  endif()
endforeach()
