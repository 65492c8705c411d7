if(NOT TARGET hoist-opencl)
  return()
endif()

find_library(HOIST_OPENCL_LOADER libOpenCL.so.1)
find_library(HOIST_POCL libpocl.so.2)
if(NOT (HOIST_OPENCL_LOADER AND HOIST_POCL))
  hoist_skip("the opencl plugin's tests" "they need ocl-icd-libopencl1 and pocl-opencl-icd")
  return()
endif()

add_library(opencl-disguise MODULE disguise/disguise.cpp)
target_link_options(opencl-disguise PRIVATE LINKER:--no-as-needed)
target_link_libraries(opencl-disguise PRIVATE opencl_headers ${HOIST_OPENCL_LOADER} ${CMAKE_DL_LIBS})
set_target_properties(opencl-disguise PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/doubles)

# A process of their own keeps PoCL's threads and signal handlers away from the other tests.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
hoist_add_test(hoist-opencl-tests ${sources})
target_include_directories(hoist-opencl-tests PRIVATE ${PROJECT_SOURCE_DIR}/sdk/conformance)
target_link_libraries(hoist-opencl-tests PRIVATE hoist::hoist hoist_conformance opencl_headers
                                                 driver_doubles ${HOIST_OPENCL_LOADER})
target_compile_definitions(hoist-opencl-tests PRIVATE
  DISGUISE_FILE="$<TARGET_FILE:opencl-disguise>"
  POCL_FILE="${HOIST_POCL}"
  POCL_CACHE="${PROJECT_BINARY_DIR}/pocl")
add_dependencies(hoist-opencl-tests opencl-disguise)
set_tests_properties(hoist-opencl-tests PROPERTIES
  ENVIRONMENT "LSAN_OPTIONS=suppressions='${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp'")
