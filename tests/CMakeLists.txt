find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Few binaries, because linking is what a warm build spends its time on.
function(hoist_add_test name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  # Optimising test bodies costs more time than it saves.
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE PLUGIN_FOLDER="${HOIST_PLUGIN_OUTPUT_DIRECTORY}")
  add_dependencies(${name} plugins)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

add_subdirectory(unit)
add_subdirectory(integration)
add_subdirectory(drivers)
add_subdirectory(mpi)
add_subdirectory(sdk)
add_subdirectory(fuzz)
add_subdirectory(soak)
add_subdirectory(bench)
