find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND)
  hoist_skip("the cuda plugin" "no CUDA toolkit of version 12 or later")
  return()
endif()

hoist_add_vendor(cuda HEADERS ${CUDAToolkit_INCLUDE_DIRS} LINK hoist_accelerator CUDALIKE)

# What nvcc makes needs a driver as new as its toolkit. Clang makes PTX old enough for every card
# that driver 525 supports, and the driver compiles that for newer ones.
find_program(HOIST_PTX_COMPILER NAMES clang-14 clang-15 clang-16 clang-17 clang-18 clang-19 clang)
set(ptx)
if(HOIST_PTX_COMPILER)
  set(occupy ${CMAKE_CURRENT_SOURCE_DIR}/../common/cudalike/occupy.cu)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/builtin_kernels.ptx)
  # Without --cuda-path, Clang takes the PTX version from whichever toolkit it finds.
  add_custom_command(OUTPUT ${ptx}
    COMMAND ${HOIST_PTX_COMPILER} -x cuda --cuda-device-only --cuda-gpu-arch=sm_50 -S -O2
            -nocudainc -nocudalib --cuda-path=${CMAKE_CURRENT_BINARY_DIR}
            "-D__global__=__attribute__((global))" -include __clang_cuda_builtin_vars.h
            -I${PROJECT_SOURCE_DIR}/plugins -include common/kernels.h ${occupy} -o ${ptx}
    DEPENDS ${HOIST_OWN_KERNELS} ${occupy}
    VERBATIM)
else()
  hoist_skip("the cuda plugin's own kernels" "no clang, so weights are converted on the host")
endif()
hoist_embed(hoist-cuda builtin_ptx ${ptx})
