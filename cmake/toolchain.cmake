# How everything in this tree is compiled, and where it lands.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(HOIST_PLUGIN_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hoist)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_program(HOIST_CCACHE ccache)
if(HOIST_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Paths relative to the checkout let one cache serve every clone.
  set(launcher ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
               ${HOIST_CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${launcher})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher})
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # g++ 12 reports an impossible overlap inside std::string's operator+ (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(HOIST_WERROR)
  add_compile_options(-Werror)
endif()

if(HOIST_SANITIZE)
  add_compile_options(-fsanitize=${HOIST_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${HOIST_SANITIZE})
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  if(HOIST_SANITIZE MATCHES thread)
    # Asio counts references with fences, which TSan does not understand.
    add_compile_definitions(BOOST_ASIO_DISABLE_STD_ATOMIC)
  endif()
endif()

# Says in one line that a part is left out, or stops if HOIST_REQUIRE_ALL is on.
function(hoist_skip part reason)
  if(HOIST_REQUIRE_ALL)
    message(FATAL_ERROR "Cannot build ${part}: ${reason}")
  endif()
  message(STATUS "Skipping ${part}: ${reason}")
endfunction()

# Sets `variable` to the C and C++ sources under the given folders.
function(hoist_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE cpp)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE c)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${cpp} ${c})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()
