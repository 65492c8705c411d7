# Each file of suites/ is a suite of tools/bench, and has the target hoist-bench-NAME. A suite
# prints one JSON object a line (row.hpp), and fails if its results are wrong.

# hoist::cast behind a C interface, so that Python can call it on a peer's own arrays.
add_library(hoist-cast-bridge MODULE cast_bridge.cpp)
target_link_libraries(hoist-cast-bridge PRIVATE hoist::hoist)
add_library(hoist-load-bridge MODULE load_bridge.cpp)
target_link_libraries(hoist-load-bridge PRIVATE hoist::hoist)

file(GLOB suites CONFIGURE_DEPENDS suites/*.cpp suites/*.py)

# Only the scheduler's suite needs its peers.
pkg_search_module(starpu QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
pkg_check_modules(tbb QUIET IMPORTED_TARGET tbb)
if(NOT starpu_FOUND OR NOT tbb_FOUND)
  hoist_skip("the scheduler benchmark" "StarPU or oneTBB is missing")
  list(FILTER suites EXCLUDE REGEX "/scheduler\\.cpp$")
endif()

add_library(hoist_bench_main OBJECT main.cpp)
target_include_directories(hoist_bench_main PUBLIC .)
target_link_libraries(hoist_bench_main PUBLIC hoist::hoist fmt::fmt)

foreach(file IN LISTS suites)
  cmake_path(GET file STEM name)
  if(file MATCHES "\\.py$")
    add_custom_target(hoist-bench-${name})
  else()
    add_executable(hoist-bench-${name} ${file})
    target_link_libraries(hoist-bench-${name} PRIVATE hoist_bench_main)
  endif()
endforeach()

add_dependencies(hoist-bench-allocator hoist-cpu hoist-sim)
add_dependencies(hoist-bench-cast hoist-cast-bridge)
add_dependencies(hoist-bench-load hoist-load-bridge)
add_dependencies(hoist-bench-start hoist-cli plugins)
add_dependencies(hoist-bench-stream hoist-sim)
add_dependencies(hoist-bench-transfer hoist-sim)
if(TARGET hoist-python)
  add_dependencies(hoist-bench-torch hoist-python)
endif()

# A blocking backend for the stream suite, in a folder that no other program searches.
set(HOIST_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/bench)
hoist_add_plugin(paced paced.c)
target_link_libraries(hoist-paced PRIVATE template_backend)
target_compile_definitions(hoist-bench-stream PRIVATE PACED_FOLDER="${HOIST_PLUGIN_OUTPUT_DIRECTORY}")
add_dependencies(hoist-bench-stream hoist-paced)

if(TARGET hoist-bench-scheduler)
  target_sources(hoist-bench-scheduler PRIVATE scheduler/starpu.cpp scheduler/tbb.cpp)
  target_link_libraries(hoist-bench-scheduler PRIVATE PkgConfig::starpu PkgConfig::tbb)
  add_dependencies(hoist-bench-scheduler hoist-cpu hoist-sim)
endif()
