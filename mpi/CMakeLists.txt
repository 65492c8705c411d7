# libhoist-mpi, over the public API. libhoist itself never links MPI.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3.0 QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  hoist_skip("hoist::mpi" "it needs libopenmpi-dev, or another MPI 3")
  return()
endif()

hoist_sources(sources .)
add_library(hoist-mpi SHARED ${sources})
add_library(hoist::mpi ALIAS hoist-mpi)
target_include_directories(hoist-mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(hoist-mpi PUBLIC hoist::hoist MPI::MPI_CXX PRIVATE fmt::fmt ZLIB::ZLIB)
set(exports ${PROJECT_SOURCE_DIR}/core/exports.map)
target_link_options(hoist-mpi PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(hoist-mpi PROPERTIES EXPORT_NAME mpi INSTALL_RPATH $ORIGIN
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
