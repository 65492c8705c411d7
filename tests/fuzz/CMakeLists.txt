hoist_sources(targets .)
if(NOT HOIST_SANITIZE MATCHES fuzzer)
  # Never built, but clang-tidy checks what has a compile command.
  add_library(hoist-fuzz OBJECT EXCLUDE_FROM_ALL ${targets})
  target_include_directories(hoist-fuzz PRIVATE ..)
  target_link_libraries(hoist-fuzz PRIVATE hoist_objects)
  return()
endif()

# The preset "fuzz" builds this folder alone, with only the sources that the readers need.
set(core ${PROJECT_SOURCE_DIR}/core)
include_directories(.. ${core} ${core}/include)
link_libraries(fmt::fmt Boost::headers nlohmann_json::nlohmann_json Threads::Threads)

file(GLOB readers CONFIGURE_DEPENDS ${core}/checkpoint/*.cpp ${core}/config/*.cpp
  ${core}/config/keys/*.cpp ${core}/tensor/layouts/*.cpp)
set(named base/cgroup base/draft_file base/environment base/file base/file_cache base/file_witness
  base/machine base/pages base/text base/units policy/names tensor/dtype tensor/layout
  tensor/layout_registry)
list(TRANSFORM named REPLACE .+ ${core}/\\0.cpp)
add_library(hoist_objects OBJECT ${readers} ${named})
include(${core}/config/defaults.cmake)

# What the readers refer to, but no input steers.
file(GLOB rest CONFIGURE_DEPENDS ${core}/base/trace/*.cpp ${core}/tensor/simd/*.cpp)
set(named tensor/cast tensor/kernels tensor/parallel)
list(TRANSFORM named REPLACE .+ ${core}/\\0.cpp)
add_library(hoist_rest STATIC ${rest} ${named})
target_compile_options(hoist_rest PRIVATE -O0 -g0 -fno-sanitize=all)
list(FILTER rest INCLUDE REGEX /simd/)
set_source_files_properties(${rest} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(hoist-fuzz ${targets})
target_compile_options(hoist-fuzz PRIVATE -O0 -fno-sanitize=all)
target_link_libraries(hoist-fuzz PRIVATE hoist_objects hoist_rest)
target_link_options(hoist-fuzz PRIVATE -fsanitize=fuzzer)
