find_path(HOIST_OPENCL_INCLUDE CL/cl_ext.h)
if(NOT HOIST_OPENCL_INCLUDE)
  hoist_skip("the opencl plugin" "no OpenCL headers (opencl-c-headers)")
  return()
endif()

hoist_add_vendor(opencl HEADERS ${HOIST_OPENCL_INCLUDE} DEFINES CL_TARGET_OPENCL_VERSION=120
                 LINK hoist_accelerator)
hoist_embed(hoist-opencl own_source ${HOIST_OWN_KERNELS})
