find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(hoist_test_main OBJECT support/main.cpp)
target_link_libraries(hoist_test_main PUBLIC GTest::gmock)

# Few binaries, because linking is what a warm build spends its time on.
# With HALVES, ctest runs the binary's tests in two processes.
function(hoist_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg HALVES "" "")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE hoist_test_main)
  # Optimising test bodies costs more time than it saves.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE PLUGIN_FOLDER="${HOIST_PLUGIN_OUTPUT_DIRECTORY}")
  add_dependencies(${name} plugins)
  if(NOT arg_HALVES)
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name} PROPERTIES TIMEOUT 900)
    return()
  endif()
  foreach(half 0 1)
    add_test(NAME ${name}-${half} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name}-${half} PROPERTIES TIMEOUT 900
      ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${half}")
  endforeach()
endfunction()

add_subdirectory(unit)
add_subdirectory(integration)
add_subdirectory(drivers)
add_subdirectory(mpi)
add_subdirectory(sdk)
add_subdirectory(fuzz)
add_subdirectory(soak)
add_subdirectory(frozen)
add_subdirectory(bench)
