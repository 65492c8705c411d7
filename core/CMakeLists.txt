# Casts and layouts depend on nothing else, so that plugins which run on the host can link them too.
hoist_sources(sources tensor)
add_library(hoist_tensor STATIC ${sources})
# Each instruction set has the same names for its own functions.
list(FILTER sources INCLUDE REGEX "(avx2|avx512|portable)\\.cpp$")
set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(hoist_tensor PUBLIC include PRIVATE .)
# Results are defined to the bit, so only the source may fuse a product with a sum. At -O2,
# g++ would not vectorise the loops of the encoders.
target_compile_options(hoist_tensor PRIVATE -ffp-contract=off -ftree-vectorize)

# What the conformance suite borrows.
set(shared_parts base/text.cpp base/units.cpp backend/groups.cpp backend/blocking/backend.cpp)
list(TRANSFORM shared_parts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_library(hoist_shared_parts STATIC ${shared_parts})
target_include_directories(hoist_shared_parts PUBLIC include .)
target_link_libraries(hoist_shared_parts PUBLIC hoist::plugin fmt::fmt)

# The objects are a target of their own so that unit tests can reach what libhoist hides.
hoist_sources(sources base config policy checkpoint backend memory schedule transfer
                      ops residency shard runtime c_api)
list(REMOVE_ITEM sources ${shared_parts})
add_library(hoist_objects OBJECT ${sources})
include(config/defaults.cmake)
include(policy/tables.cmake)
target_include_directories(hoist_objects PUBLIC include .)
target_compile_definitions(hoist_objects PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(hoist_objects
  PUBLIC hoist_tensor hoist_shared_parts hoist::plugin fmt::fmt Boost::headers Threads::Threads
  PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS} PkgConfig::hwloc
          PkgConfig::libmd)
# Only the headers of toml++: see config/toml_parser.hpp.
target_include_directories(hoist_objects SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

add_library(hoist SHARED)
add_library(hoist::hoist ALIAS hoist)
target_include_directories(hoist PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(hoist PUBLIC cxx_std_20)
target_link_libraries(hoist PRIVATE hoist_objects
  $<TARGET_OBJECTS:hoist_tensor> $<TARGET_OBJECTS:hoist_shared_parts>)
hoist_export_api(hoist)
# dlclose leaves it mapped, like its plugins: a runtime that is still alive has threads in it.
target_link_options(hoist PRIVATE LINKER:-z,nodelete)
