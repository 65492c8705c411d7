# Builds in Hoist's tree, and by itself against an installed Hoist.
if(NOT TARGET hoist_plugin)
  cmake_minimum_required(VERSION 3.25)
  project(hoist-opencl-host LANGUAGES C)
  find_package(hoist 1.0 REQUIRED)
  find_package(OpenCL REQUIRED)
endif()

find_package(OpenCL QUIET)
if(NOT OpenCL_FOUND)
  hoist_skip("hoist-opencl-host" "it needs OpenCL's headers and loader (ocl-icd-opencl-dev)")
  return()
endif()

add_executable(hoist-opencl-host host.c made_up.c)
target_link_libraries(hoist-opencl-host PRIVATE hoist::hoist OpenCL::OpenCL m)
