if(NOT TARGET hoist-cuda)
  return()
endif()

hoist_sources(sources double)
hoist_add_double(cuda ${sources})
hoist_name_double(cuda cuda libcuda.so.1)
target_link_libraries(cuda-double PRIVATE cudalike_model cuda_headers ${CMAKE_DL_LIBS})

target_sources(hoist-driver-tests PRIVATE convert_math_test.cpp double_test.cpp plugin_test.cpp)
target_link_libraries(hoist-driver-tests PRIVATE cuda_headers)

find_package(CUDAToolkit REQUIRED)
find_program(HOIST_PTXAS ptxas HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
find_file(HOIST_CUDA_STUB libcuda.so HINTS ${CUDAToolkit_LIBRARY_DIR}/stubs REQUIRED NO_DEFAULT_PATH)
target_compile_definitions(hoist-driver-tests PRIVATE CUDA_STUB_FILE="${HOIST_CUDA_STUB}")

# A real cubin of the suite's kernel, for the double's card.
set(suite_ptx ${PROJECT_SOURCE_DIR}/sdk/conformance/images/add.ptx)
set(cubin ${CMAKE_CURRENT_BINARY_DIR}/add.cubin)
add_custom_command(OUTPUT ${cubin} COMMAND ${HOIST_PTXAS} -arch=sm_86 ${suite_ptx} -o ${cubin}
                   DEPENDS ${suite_ptx} VERBATIM)
add_library(cuda_test_images STATIC)
hoist_embed(cuda_test_images conform_cubin ${cubin})
target_link_libraries(hoist-driver-tests PRIVATE cuda_test_images)

if(HOIST_PTX_COMPILER)
  set(architectures 75 80 86 89 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100 120)
  endif()
  foreach(architecture ${architectures})
    add_test(NAME cuda-kernels-assemble-for-sm_${architecture}
      COMMAND ${HOIST_PTXAS} --warning-as-error --warn-on-local-memory-usage
              -arch=sm_${architecture} ${PROJECT_BINARY_DIR}/plugins/cuda/builtin_kernels.ptx
              -o sm_${architecture}.cubin)
  endforeach()
endif()
