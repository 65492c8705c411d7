# Programs for mpirun, which tests/integration/test_mpi.py starts.
if(NOT TARGET hoist-mpi)
  return()
endif()

function(hoist_add_mpi_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE hoist::mpi)
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE PLUGIN_FOLDER="${HOIST_PLUGIN_OUTPUT_DIRECTORY}")
  add_dependencies(${name} hoist-cpu hoist-sim)
endfunction()

hoist_add_mpi_program(hoist-mpi-tests main.cpp message_test.cpp portion_test.cpp)
target_link_libraries(hoist-mpi-tests PRIVATE GTest::gmock)
hoist_add_mpi_program(hoist-mpi-mishap mishap/main.cpp)
